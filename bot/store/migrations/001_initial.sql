-- Times are seconds since the epoch. Ids are Discord's, unless a comment says otherwise.

CREATE TABLE facts (name TEXT PRIMARY KEY, value TEXT NOT NULL);

CREATE TABLE members (
    member_id INTEGER PRIMARY KEY,
    sealed_id BLOB,          -- the CLI id, encrypted
    account_id TEXT,         -- Popcorn's user id, once learned
    wants_dm INTEGER NOT NULL DEFAULT 0,
    last_leaderboard TEXT,
    told_of_threads INTEGER NOT NULL DEFAULT 0
);

CREATE TABLE sign_ins (
    member_id INTEGER NOT NULL,
    sealed_id BLOB NOT NULL,
    expires_at REAL NOT NULL
);

CREATE TABLE runs (
    number INTEGER PRIMARY KEY AUTOINCREMENT,
    member_id INTEGER NOT NULL,
    guild_id INTEGER NOT NULL,
    channel_id INTEGER NOT NULL,
    kind TEXT NOT NULL,
    leaderboard TEXT,
    gpu TEXT,
    request TEXT NOT NULL,   -- JSON
    digest TEXT NOT NULL,
    folder TEXT,
    stored_bytes INTEGER NOT NULL,
    state TEXT NOT NULL,
    ending TEXT,
    cause TEXT,
    summary TEXT,            -- a few words for the list of runs
    uploads INTEGER NOT NULL DEFAULT 0,
    remote_id TEXT,
    created_at REAL NOT NULL,
    started_at REAL,
    ended_at REAL
);
CREATE INDEX runs_by_member ON runs (member_id, number);
CREATE INDEX runs_by_target ON runs (member_id, leaderboard, gpu, kind, number);
CREATE INDEX runs_by_guild ON runs (guild_id, created_at);
CREATE INDEX runs_unfinished ON runs (number) WHERE state IN ('waiting', 'running', 'delivering');
CREATE INDEX runs_with_files ON runs (number, guild_id, stored_bytes) WHERE folder IS NOT NULL;

CREATE TABLE outcomes (
    run INTEGER PRIMARY KEY REFERENCES runs ON DELETE CASCADE,
    outcome TEXT NOT NULL    -- JSON, without its shapes
);

CREATE TABLE shapes (
    run INTEGER NOT NULL REFERENCES runs ON DELETE CASCADE,
    position INTEGER NOT NULL,
    shape INTEGER,
    measured INTEGER NOT NULL,
    result TEXT NOT NULL,    -- JSON
    PRIMARY KEY (run, position)
);

CREATE TABLE threads (
    member_id INTEGER NOT NULL,
    channel_id INTEGER NOT NULL,
    thread_id INTEGER NOT NULL,
    PRIMARY KEY (member_id, channel_id)
);

-- A row is written before its message is sent. With no message_id, it may or may not have arrived.
CREATE TABLE posts (
    name TEXT PRIMARY KEY,
    run INTEGER REFERENCES runs ON DELETE CASCADE,
    channel_id INTEGER NOT NULL,
    likeness TEXT NOT NULL,
    tried_at REAL NOT NULL,
    message_id INTEGER
);
CREATE INDEX posts_by_run ON posts (run);
CREATE INDEX posts_by_message ON posts (message_id);

-- Posts of erased runs that have yet to be deleted from Discord.
CREATE TABLE retractions (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    channel_id INTEGER NOT NULL,
    likeness TEXT NOT NULL,
    tried_at REAL NOT NULL,
    message_id INTEGER
);

CREATE TABLE guilds (
    guild_id INTEGER PRIMARY KEY,
    pause_reason TEXT,       -- NULL: not paused
    quota INTEGER
);

CREATE TABLE channels (
    guild_id INTEGER NOT NULL,
    channel_id INTEGER NOT NULL,
    leaderboard TEXT,
    PRIMARY KEY (guild_id, channel_id)
);

CREATE TABLE blocks (
    guild_id INTEGER NOT NULL,
    member_id INTEGER NOT NULL,
    reason TEXT NOT NULL,
    PRIMARY KEY (guild_id, member_id)
);

-- Apart from runs, so that deleting one's runs does not reset the quota.
CREATE TABLE usage (guild_id INTEGER NOT NULL, member_id INTEGER NOT NULL, at REAL NOT NULL);
CREATE INDEX usage_by_member ON usage (guild_id, member_id, at);

CREATE TABLE audit (
    id INTEGER PRIMARY KEY,
    guild_id INTEGER NOT NULL,
    actor_id INTEGER NOT NULL,
    deed TEXT NOT NULL,      -- Discord markup
    reason TEXT,
    at REAL NOT NULL
);
CREATE INDEX audit_by_guild ON audit (guild_id, id);

CREATE TABLE subscriptions (
    guild_id INTEGER NOT NULL,
    channel_id INTEGER NOT NULL,
    leaderboard TEXT NOT NULL,  -- '': all
    problem TEXT,
    PRIMARY KEY (channel_id, leaderboard)
);

CREATE TABLE watched (leaderboard TEXT PRIMARY KEY, state TEXT NOT NULL);  -- JSON

CREATE TABLE records (
    leaderboard TEXT NOT NULL,
    gpu TEXT NOT NULL,
    seen_at REAL NOT NULL,
    seconds REAL NOT NULL
);
CREATE INDEX records_by_board ON records (leaderboard, gpu, seen_at);

CREATE TABLE announcements (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    channel_id INTEGER NOT NULL,
    news TEXT NOT NULL       -- JSON
);
