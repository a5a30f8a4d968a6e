# From the checkout's root: DISCORD_TOKEN=... docker compose -f config/compose.yaml up -d
name: popcorn-bot
services:
  bot:
    build: ..
    restart: unless-stopped
    init: true
    stop_grace_period: 30s # longer than grace_seconds
    environment:
      DISCORD_TOKEN: ${DISCORD_TOKEN:?Set DISCORD_TOKEN}
      POPCORN_BOT_CONFIG: /etc/popcorn-bot.toml
      # These are passed on if they are set.
      POPCORN_BOT_SECRET_KEY:
      POPCORN_ADMIN_TOKEN:
    volumes:
      - data:/data
      - ./bot.toml:/etc/popcorn-bot.toml:ro
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
volumes:
  data:
