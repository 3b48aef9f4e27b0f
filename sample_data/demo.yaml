# Read by `dawnline demo` alone.
history:
  script: scripts/simulated_history.py
  days: 70
  deploy:  # Before this deploy, one node was quicker.
    nights_ago: 6
    message: Join visits across devices
    minutes_before: {build_sessions: 18}

# The hours before the opening really run, on a clock that waits for nothing.
opens_at: "03:00"
still_running: [fetch_clicks]
env:
  # At their first attempts fetch_payments fails, fetch_clicks hangs and copy_to_ledger miscopies; a file is late.
  SHOP_NIGHT: troubled

speed: 20  # from then on, 20 minutes on the demo's clock pass in one real minute
env_once_open:
  SHOP_SPEED: "20"  # a script takes its node's SHOP_MINUTES, at this speed; unset, it takes no time
  SHOP_WEEKLY_ORDER: "2.5"  # reorder_list takes this many times as long, as on this weekday in the history
