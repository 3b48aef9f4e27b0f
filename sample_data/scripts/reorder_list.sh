source scripts/night.sh
hour=$1 below=$2

info "looking for products with fewer than $below on hand"
progress shelves "${SHOP_WEEKLY_ORDER-1}"
awk -F, -v below="$below" 'NR == 1 || $3 < below' "data/stock/$hour.csv" > "data/stock/reorder_$gmtdate.csv"
tail -n +2 "data/stock/reorder_$gmtdate.csv" | while IFS=, read -r sku name on_hand; do
  warn "$sku $name: $on_hand left"
done
finished "$(rows_in "data/stock/reorder_$gmtdate.csv") to reorder"
