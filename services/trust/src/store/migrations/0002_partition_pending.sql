UPDATE state SET name = 'pending 0' WHERE name = 'pending';
