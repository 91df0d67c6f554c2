ALTER TABLE profiles ADD invite_paired INTEGER NOT NULL DEFAULT 0;

-- An imported pin's origin was not recorded, so it gets the stricter downgrade rule.
UPDATE profiles SET invite_paired = 1
WHERE public_key IS NOT NULL
  AND fingerprint IN (SELECT peer FROM audit WHERE actor LIKE 'invite %' OR action = 'import');
