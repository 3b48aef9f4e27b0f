# The shop's tea rooms get a new menu every night. No baseline waits for this workflow.
workflow: tea_rooms
defaults: {schedule: daily 01:00, owner: retail}

nodes:
  plan_menus:
    description: Returns two results, which are the edition to make and the list of tea rooms.
    after: [export_products]
    shell: |
      if [[ $day_of_month == *1 ]]; then edition=full; else edition=short; fi
      echo "edition=$edition" | tee -a "$DAWNLINE_RESULT"
      printf 'city=%s\n' Beijing Chengdu Hangzhou | tee -a "$DAWNLINE_RESULT"
    params: {day_of_month: "$[dd]"}
    expected: 10s

  full_menu:
    description: On the 1st, 11th, 21st and 31st, the menu lists every product.
    when: {value: "${result:plan_menus:edition}", is: full}
    shell: bash scripts/menus.sh write .
    expected: 40s

  short_menu:
    description: On other days, the menu lists only the teas.
    when: {value: "${result:plan_menus:edition}", is_not: full}
    shell: bash scripts/menus.sh write ,tea,
    expected: 20s

  send_menus:
    description: Sends the menu to each tea room, whichever branch wrote it.
    after: [full_menu, short_menu]
    run_if: none_failed
    for_each: "${result:plan_menus:city}"
    shell: bash scripts/menus.sh send "$item"
    expected: 30s

  clear_outbox:
    description: Removes the packed copies that were made for sending, even after a failure.
    after: [send_menus]
    run_if: all_done
    shell: rm -rfv "data/outbox/$bizdate"
    expected: 10s

  mark_sold_out:
    description: Tells the tea rooms that a product is sold out. Trigger it with the product's sku.
    schedule: manual
    shell: bash scripts/menus.sh sold_out "$sku"
    params: {sku: T01}
    webhook: {token: "${env:TEA_ROOM_TOKEN}"}  # Only `dawnline serve --listen` needs this variable.
    expected: 10s
