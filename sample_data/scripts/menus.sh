# Writes the tea rooms' menu and sends it. A folder for each city stands in for the tea rooms.
source scripts/night.sh
menu="data/menus/$bizdate.csv"
outbox="data/outbox/$bizdate"

case $1 in
  write)  # $2 is a pattern that picks the products
    mkdir -p data/menus
    tail -n +2 catalogue.csv | grep -- "$2" > "$menu"
    finished "$menu lists $(($(wc -l < "$menu"))) products"
    ;;
  send)  # $2 is the city
    mkdir -p "$outbox" "data/tea_rooms/$2"
    gzip < "$menu" > "$outbox/$2.gz"
    gunzip < "$outbox/$2.gz" > "data/tea_rooms/$2/menu.csv"
    finished "the tea room in $2 has its menu"
    ;;
  sold_out)  # $2 is the product's sku
    if ! awk -F, 'NR > 1 { print $1 }' catalogue.csv | grep -Fx -- "$2" > /dev/null; then
      error "the catalogue has no product with the sku $2"
      exit 1
    fi
    mkdir -p data/tea_rooms
    printf '%s\n' "$2" >> data/tea_rooms/sold_out.txt
    finished "$2 is marked as sold out"
    ;;
esac
