# The Slack app, for Socket Mode. `skillrelay manifest slack` prints it, and can fill in the
# request URLs for HTTP. docs/slack.md says what each scope is for.
display_information:
  name: skillrelay
  description: Runs skills in threads, and asks before it acts
features:
  bot_user:
    display_name: skillrelay
    always_online: true
  app_home:
    home_tab_enabled: true
    messages_tab_enabled: true
    messages_tab_read_only_enabled: false
  slash_commands:
    - command: /skill
      description: Run a skill
      usage_hint: "NAME [args], list, runs, help"
      should_escape: true
  shortcuts:
    - type: message
      name: Run a skill on this
      callback_id: run_skill
      description: Run a skill on this message, in its thread
oauth_config:
  scopes:
    bot:
      - commands
      - chat:write
      - app_mentions:read
      - im:history
      - im:write
      - channels:history
      - groups:history
      - mpim:history
      - channels:read
      - groups:read
      - im:read
      - mpim:read
      - users:read
      - users:read.email
      - usergroups:read
      - files:write
      - files:read
settings:
  event_subscriptions:
    bot_events:
      - app_home_opened
      - app_mention
      - message.im
      - message.channels
      - message.groups
      - message.mpim
  interactivity:
    is_enabled: true
  socket_mode_enabled: true
