-- What tells a submission whose reply was lost from an earlier one of the same file.
ALTER TABLE runs ADD COLUMN sending TEXT;  -- JSON
UPDATE runs SET sending = json_object('first_sent_at', ifnull(started_at, created_at))
WHERE kind = 'submit' AND uploads AND ending IS NULL;

-- The last time that each member used /forget or /unlink. A file beside the database repeats it.
CREATE TABLE erasures (name TEXT PRIMARY KEY, at REAL NOT NULL);

-- A profile's or an analysis's figures count toward the room for them.
ALTER TABLE runs ADD COLUMN figures_bytes INTEGER NOT NULL DEFAULT 0;
CREATE INDEX runs_with_figures ON runs (member_id, number, figures_bytes) WHERE figures_bytes;

-- A capture says whether launches were left unread, and has its shape's spec apart from its label.
UPDATE shapes SET result = json_set(result, '$.analysis.spec', json_extract(result, '$.spec'))
WHERE json_extract(result, '$.analysis.label') LIKE '%: %';
UPDATE shapes SET result = json_set(result, '$.analysis.is_partial', json('true'))
WHERE json_extract(result, '$.analysis.warnings') LIKE '%Only the first % launches were read%';
UPDATE runs SET figures_bytes = (SELECT total(length(result)) FROM shapes WHERE run = number);

-- A rank is listed only beside the run that took it.
UPDATE runs SET summary = substr(summary, 1, instr(summary, ' · rank ') - 1)
WHERE summary LIKE '% · rank %' AND number IN
    (SELECT run FROM outcomes WHERE json_extract(outcome, '$.submission.placing.improved') = 0);
UPDATE runs SET summary = replace(summary, ' · rank ', ' · took rank ') WHERE kind = 'submit';
