-- Whether the member has agreed that the probe is added to the files that they profile.
ALTER TABLE members ADD COLUMN wants_probe INTEGER NOT NULL DEFAULT 0;
