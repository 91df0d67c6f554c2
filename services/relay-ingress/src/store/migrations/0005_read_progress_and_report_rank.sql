-- While a run has fetched only some pages of a message: the byte offset at which its next page starts.
ALTER TABLE inbox ADD read_offset INTEGER;

-- How many runs have begun to fetch it page by page.
ALTER TABLE inbox ADD paged_read_count INTEGER NOT NULL DEFAULT 0;

-- The rank of the peer's latest report on the message. See `ReportRank`.
ALTER TABLE outbox ADD report_rank INTEGER NOT NULL DEFAULT 0;

UPDATE outbox SET report_rank = CASE WHEN detail = 'read' THEN 6 WHEN detail LIKE 'dropped:%' THEN 5 ELSE 2 END
WHERE state IN (4, 5);
