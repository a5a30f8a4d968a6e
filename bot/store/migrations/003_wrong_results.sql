-- A profile whose output the evaluator rejected is marked in lists, and is never a baseline.
ALTER TABLE runs ADD COLUMN is_wrong INTEGER NOT NULL DEFAULT 0;
UPDATE runs SET is_wrong = 1
WHERE number IN (SELECT run FROM shapes WHERE json_extract(result, '$.wrong') IS NOT NULL);
