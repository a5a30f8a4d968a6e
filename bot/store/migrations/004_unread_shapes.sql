-- A run of many shapes is delivered with most of them only outlined. Those are read afterwards.
ALTER TABLE runs ADD COLUMN has_unread INTEGER NOT NULL DEFAULT 0;
CREATE INDEX runs_unread ON runs (number) WHERE has_unread;
