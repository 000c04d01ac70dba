name: ads
profile: ads
flags:
  send_anonymous_usage_stats: false
