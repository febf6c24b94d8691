-- The tables as karrow spells them, where PostgreSQL would not read that back.
CREATE VIEW things_view AS SELECT
  id, small, big, flag, single, wide, price, huge, loose, cash::numeric(20,2), name, doc,
  translate(encode(blob, 'base64'), E'\n', '') AS blob, uid, plain::text, tree::text, page::text, feeling, address,
  day, clock, clock3, (zoned_clock AT TIME ZONE 'UTC')::time AS zoned_clock, local, local3, instant,
  (extract(epoch FROM span) * 1e6)::bigint AS span, bits::int, ns, words, prices, days, uids,
  CASE WHEN spot IS NOT NULL THEN jsonb_build_object('x', spot[0], 'y', spot[1]) END AS spot, added
FROM things;
CREATE VIEW notes_view AS SELECT * FROM notes;
