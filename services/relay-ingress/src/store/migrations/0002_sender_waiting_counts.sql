-- Each sender's count of waiting messages, so that one sender cannot use the whole capacity.
ALTER TABLE senders ADD waiting INTEGER NOT NULL DEFAULT 0;

UPDATE senders SET waiting = counted.waiting
FROM (SELECT sender, count(*) AS waiting FROM inbox WHERE state = 1 GROUP BY sender) AS counted
WHERE fingerprint = counted.sender;
