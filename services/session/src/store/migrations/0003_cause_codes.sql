ALTER TABLE sessions ADD detail_code TEXT;
ALTER TABLE sessions ADD output_tail TEXT;
ALTER TABLE refreshes ADD cause_code TEXT;

-- `detail` included the program's last lines, after this heading of 18 characters.
UPDATE sessions
SET output_tail = substr(detail, instr(detail, '; its last lines:' || char(10)) + 18),
    detail = substr(detail, 1, instr(detail, '; its last lines:' || char(10)) - 1)
WHERE instr(detail, '; its last lines:' || char(10)) > 0;
