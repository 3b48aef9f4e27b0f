# Every .yaml file under workflows/ is a workflow. `dawnline validate` checks them.
workflow: example
defaults:
  schedule: daily 02:00  # or: hourly, every 15m, weekly mon 03:00, a cron expression

nodes:
  # A shell task runs in the project folder. $bizdate is the day before the scheduled one, as yyyymmdd.
  extract:
    shell: |
      mkdir -p data
      printf 'item,amount\ntea,12.50\n Tea ,7.50\ncake,4.00\n' > "data/raw_$bizdate.csv"
      echo "extracted the sales of $bizdate"
    retries: 2
    retry_delay: 1m

  # It starts once `extract` has succeeded. Its params are in sys.argv, in this order, and in os.environ.
  clean:
    after: [extract]
    python: scripts/clean.py
    params:
      source: data/raw_${yyyymmdd}.csv
      target: data/clean_${yyyymmdd}.csv
    timeout: 10m

  # SQL reads params as ${name}. The connection is declared in dawnline.yaml.
  summarize:
    after: [clean]
    sql: {connection: warehouse, file: sql/summarize.sql}
    params:
      day: ${yyyy-mm-dd}
