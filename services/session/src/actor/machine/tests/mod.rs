mod fixtures;
mod lifecycle;
mod refresh;
