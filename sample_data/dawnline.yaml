# A shop's nightly pipeline. All its data is generated, under data/.
project: shop
timezone: Asia/Shanghai

variables:
  currency: CNY

pools:
  default: 6
  partners: 2  # the partners' gateway allows two downloads at a time

connections:
  warehouse: {type: duckdb, path: data/warehouse.duckdb}
  ledger: {type: sqlite, path: data/ledger.db}

external_tables: [entries]  # the ledger's table, which a script fills

baselines:
  morning_report: {nodes: [publish_report], committed: "06:00", margin: 45m, priority: 7}
  supplier_orders: {nodes: [reorder_list], committed: "04:30", priority: 3}
