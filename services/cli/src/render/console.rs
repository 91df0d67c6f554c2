//! The output of `console`.

pub fn format_first_link(link: &str) -> String {
    format!("The console is up. Ctrl-C stops it. This link signs one browser in:\n\n  {link}")
}

pub fn format_next_link(link: &str) -> String {
    format!("\nA browser has signed in. For another:\n\n  {link}")
}

pub fn format_redirect_page(link: &str) -> String {
    format!(r#"<!doctype html><meta http-equiv="refresh" content="0; url={link}">"#)
}
