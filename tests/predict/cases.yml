# Models over the tables of tests/support/prediction.py, and each fault's victims: `name` changes, `name!` fails and
# `name?` is blocked. Every line is held both against the predictor and against Postgres.
- title: a filter or a join key decides the rows
  models:
    rev: select region, sum(amt) as total from orders o join custs c on c.id = o.cust where status = 'paid' group by 1
  faults:
    null orders.status: rev
    null orders.cust: rev
    null orders.note: ""
    drop orders.note: ""
    drop custs.id: rev!
    lose custs: rev
    remove custs: rev!

- title: a model's star adapts, and what lies below a failure is blocked
  models:
    wide: select * from orders
    ids: select id from wide
    notes: select id, note from wide
    note_ids: select id from notes
  faults:
    drop orders.note: wide notes! note_ids?
    rename orders.note: wide notes! note_ids?
    null orders.note: wide notes

- title: quoted names
  models:
    a: select "Rate" from "Fx"
    b: select RATE from public."Fx"
  faults:
    drop Fx.Rate: a!
    null Fx.rate: b

- title: an unused CTE column matters only when it is gone
  models:
    m: with wide as (select id, amt * 2 as dbl from orders), idle as (select note from orders) select id from wide
  faults:
    null orders.amt: ""
    drop orders.amt: m!
    drop orders.note: m!

- title: a CTE hides a table of its name, but not within itself
  models:
    m: with orders as (select id, status as note from orders) select note from orders
  faults:
    null orders.note: ""
    null orders.status: m

- title: an outer join to a unique key touches only the optional side
  models:
    wide: select o.id, c.region from orders o left join custs c on c.id = o.cust
    ids: select id from wide
    flipped: select o.id from custs c right join orders o on c.id = o.cust
  faults:
    null orders.cust: wide
    null custs.id: wide
    lose custs: wide
    duplicate custs: wide ids flipped
    lose orders: wide ids flipped

- title: an outer join to many rows repeats rows, which some readers do not notice
  models:
    wide: select c.id, o.amt from custs c left join orders o on o.cust = c.id
    counted: select count(*) as n from wide
    listed: select distinct id from wide
    largest: select max(id) as id from wide
  faults:
    null orders.cust: wide counted

- title: a unique test shows that an outer join repeats no row, unless it covers the optional side
  models:
    wide: select c.id, o.amt from custs c left join orders o on o.cust = c.id and o.status = 'paid'
    ids: select id from wide
    lines: select c.id, o.id as line from custs c left join orders o on o.cust = c.id
    line_custs: select id from lines
  unique: {wide: [id], lines: [line]}
  faults:
    null orders.cust: wide lines line_custs
    duplicate orders: wide ids lines line_custs

- title: a filter on the optional side decides the rows again
  models:
    lonely: select o.id from orders o left join custs c on c.id = o.cust where c.id is null
  faults:
    null orders.cust: lonely
    null custs.region: ""

- title: grouping makes a key, in another model too
  models:
    spend: select cust, sum(amt) as total from orders where status <> 'void' group by cust
    wide: select c.id, s.total from custs c left join spend s on s.cust = c.id
    ids: select id from wide
  faults:
    null orders.status: spend wide
    null orders.cust: spend wide
    duplicate orders: spend wide

- title: a row number makes a key
  models:
    last: select cust, note, row_number() over (partition by cust order by amt desc, id) = 1 as is_last from orders
    wide: select c.id, l.note from custs c left join (select * from last where is_last) l on l.cust = c.id
    ids: select id from wide
    inline: >
      select c.id from custs c left join
      (select cust, row_number() over (partition by cust order by amt) as n from orders) o on o.cust = c.id and o.n = 1
  faults:
    null orders.amt: last wide

- title: keeping the first row of each group removes repeats, but not those that come later
  models:
    numbered: select * from (select id, amt, row_number() over (partition by id order by amt) as n from orders) s where n = 1
    flagged: select id from (select id, row_number() over (partition by id) = 1 as is_first from orders) s where is_first
    second: select id from (select id, row_number() over (partition by id) as n from orders) s where n = 2
    joined: >
      select s.id from (select id, row_number() over (partition by id) as n from custs) s
      join orders o on o.cust = s.id where n = 1
  faults:
    duplicate orders: second joined
    null orders.amt: numbered

- title: a comparison that only looks like a row number's makes no key
  models:
    flags: select id = 1 as first, cust from orders
    ids: select c.id from custs c left join flags f on f.cust = c.id and f.first
    later: >
      select c.id from custs c left join
      (select cust, row_number() over (order by id) = 4 as fourth from orders) f on f.cust = c.id and not f.fourth
  faults:
    duplicate orders: flags ids later

- title: aggregates
  models:
    totals: select cust, count(*) as n, max(amt) as top, count(distinct status) as kinds from orders group by 1
    tops: select cust, top, kinds from totals
    custs_seen: select cust from totals
    big: select cust from orders group by cust having sum(amt) not in (9, 12)
    paid: select count(*) filter (where status = 'paid') as n from orders
  faults:
    duplicate orders: totals big paid
    null orders.amt: totals tops big
    null orders.status: totals tops paid

- title: a window changes its own column only
  models:
    ranked: select id, sum(amt) over w as running from orders window w as (partition by cust order by id)
    ids: select id from ranked
  faults:
    null orders.cust: ranked
    null orders.note: ""

- title: order matters only to a limit or to an aggregate
  models:
    sorted: select id from orders order by amt
    top: select id from orders order by amt desc, id limit 1
    listed: select array_agg(id) as ids from (select id from orders order by amt, id) s
    joined: select string_agg(status, ',' order by amt, id) as statuses from orders
  faults:
    null orders.amt: top listed joined
    drop orders.amt: sorted! top! listed! joined!

- title: DISTINCT ON picks a row, not the groups
  models:
    best: select distinct on (cust) cust, note from orders order by cust, amt desc, id
    keys: select cust from best
  faults:
    null orders.amt: best

- title: set operations
  models:
    stacked: select id, status from orders union all select id, region from custs
    ids: select id from stacked
    idle: select id from custs except select cust from orders
    halves: select * from orders where id < 3 union all select * from orders where id >= 3
    uneven: select * from custs union all select id, status, cust from orders
  faults:
    null custs.region: stacked uneven
    null orders.cust: idle halves uneven
    drop orders.note: halves
    drop custs.boss: uneven!

- title: subqueries
  models:
    buyers: select id from custs c where exists (select note from orders o where o.cust = c.id)
    among: select id from custs where id in (select cust from orders where status = 'paid')
    counts: select id, (select count(*) from orders where cust = custs.id) as n from custs
    ids: select id from counts
  faults:
    null orders.cust: buyers among counts
    null orders.note: ""
    drop orders.note: buyers!
    duplicate orders: counts

- title: lateral joins and functions that return rows
  models:
    tagged: select e.id from events e, unnest(e.tags) as t(tag)
    spread: select id from (select id, unnest(tags) as tag from events) s
    pairs: select e.id, kv.key from events e cross join lateral jsonb_each(e.doc) kv
    best: >
      select c.id, o.amt from custs c
      left join lateral (select amt from orders where cust = c.id order by amt desc limit 1) o on true
    ids: select id from best
  faults:
    null events.tags: tagged spread
    null events.doc: pairs
    null orders.cust: best

- title: JSON paths
  models:
    geos: select id, doc -> 'geo' as geo from events
    cities: select geo ->> 'city' as city from geos
    zips: "select doc #>> '{geo,zip}' as zip from events"
    tops: select jsonb_extract_path_text(doc, 'city') as city from events
  faults:
    drop events.doc.geo.city: geos cities
    drop events.doc.city: tops
    drop events.doc.geo: geos cities zips
    drop events.doc: geos! cities? zips! tops!

- title: USING, parenthesised joins and whole rows
  models:
    merged: select cust, tags from orders join events using (cust)
    nested: select o.id from ((orders o join custs c on ((c.id = o.cust))) left join custs b on ((b.id = c.boss)))
    docs: select to_jsonb(c) as doc from custs c
  faults:
    null events.cust: merged
    drop events.cust: merged!
    null custs.boss: docs
    drop custs.region: docs
    null custs.id: nested docs

- title: recursion
  models:
    chain: >
      with recursive up(id, boss, depth) as (
        select id, boss, 0 from custs union all select u.id, c.boss, depth + 1 from up u join custs c on c.id = u.boss)
      select id, depth from up
  faults:
    null custs.boss: chain
    null custs.region: ""

- title: a retyped column passes, is cast back, or fails
  models:
    passed: select amt from orders
    restored: select cast(amt as numeric) * 2 as dbl from orders
    counted: select count(amt) as n from orders where amt is not null
    floated: select cast(amt as float8) as amt from orders
    summed: select sum(amt) as total from passed
    below: select total from summed
  faults:
    retype orders.amt: passed summed! below?

- title: grouping by a column that the key determines merges nothing
  models:
    wide: select c.id, c.region, count(o.id) as n from custs c left join orders o on o.cust = c.id group by 1, 2
    counts: select id, n from wide
  faults:
    null custs.region: wide
    duplicate custs: wide counts

- title: a key goes on deciding its table's columns after another model has repeated the rows
  models:
    wide: select c.id, c.region, o.amt from custs c left join orders o on o.cust = c.id
    totals: select id, region, sum(amt) as total from wide group by 1, 2
    amounts: select id, total from totals
  faults:
    null custs.region: wide totals
    duplicate custs: wide totals amounts

- title: a single row decides nothing once an outer or lateral join has made it several
  models:
    optional: >
      select count(*) as n from (select m.top from custs c
      left join (select max(amt) as top from orders) m on c.id = 10 group by m.top) s
    each: >
      select count(*) as n from (select m.top from custs c,
      lateral (select max(amt) as top from orders where cust = c.id) m group by m.top) s
  faults:
    null orders.amt: optional each

- title: a unique surrogate key makes a key of its parts
  models:
    keyed: >
      with hashed as (select id, cust, md5(coalesce(cast(id as text), '') || '-' || 'web') as key from events)
      select * from hashed
    wide: select o.id, k.cust from orders o left join keyed k on k.id = o.amt
    ids: select id from wide
    by_cust: select o.id from orders o left join keyed k on k.cust = o.cust
  unique: {keyed: [key]}
  faults:
    null orders.amt: wide
    null orders.cust: by_cust

- title: a filter on a union's label shuts out the other branches, in another model too
  models:
    feed: >
      select 'order' as kind, id, note as body from orders
      union all select cast('cust' as text), id, region from custs
      union all select status, id, note from orders where id = 1
    passed: select * from feed
    regions: select body from passed where kind = 'cust' and id > 5
    paid: select body from passed where kind in ('paid', 'void')
    paired: select b.body from feed a join feed b on a.id = b.id - 9 where a.kind = 'order'
    either: select body from feed where kind = 'order' or id = 10
    counted: select n from (select kind, count(*) over () as n from feed) s where kind = 'order'
  faults:
    null custs.region: feed passed regions paired either
    duplicate custs: feed passed regions paired either counted
    drop custs.region: feed! passed? regions? paid? paired? either? counted?

- title: a label shuts out both values and rows
  models:
    feed: select 'order' as kind, amt as n from orders union all select 'cust', id from custs
    orders_only: select n from feed where kind = 'order'
    custs_only: select n from feed where 1 = 1 and (kind = 'cust')
    inline: select n from (select 'a' as k, amt as n from orders union all select 'b', id from custs) s where k = 'b'
  faults:
    scale orders.amt: feed orders_only
    lose orders: feed orders_only
    null custs.id: feed custs_only inline

- title: an unseen text fails a cast, unless a CASE keeps it away
  models:
    trimmed: select id, trim(utc) as utc from zones
    hours: select id, cast(split_part(utc, ':', 1) as int) as hours from trimmed
    ids: select id from hours
    guarded: select case when utc like '+%' then cast(left(utc, 3) as int) end as hours from zones
    measured: select cast(length(utc) as bigint) as size from zones
  faults:
    garble zones.utc: trimmed hours! ids? guarded measured

- title: an empty column merges no groups that a later model's unique test tells apart
  models:
    grouped: select id, cust from events group by 1, 2
    mart: select g.id as event, c.region from grouped g left join custs c on c.id = g.id
    total: select count(*) as n from grouped
    by_status: select status, cust from orders group by 1, 2
    filtered: select status from by_status where status = 'void'
    statuses: select count(*) as n from by_status
  unique: {mart: [event], filtered: [status]}
  faults:
    null events.cust: grouped
    null events.id: grouped mart total
    null orders.cust: by_status statuses

- title: two keys that one fault harms do not vouch for each other
  models:
    twice: select id, id as copy from events
    once: select distinct id, copy from twice
    total: select count(*) as n from once
  unique: {once: [id, copy]}
  faults:
    null events.id: twice once total

- title: a column that is null in one branch only can split groups
  models:
    seen: select distinct id, cust from (select id, cust from events union all select id, cust from orders) s
    total: select count(*) as n from seen
  unique: {seen: [id]}
  faults:
    null events.cust: seen total

- title: a subquery with joins in parentheses is read twice
  models:
    m: >-
      select id from (
        select id, unnest(array(select o.id from (orders o join custs c on c.id = o.cust and c.region = 'eu'))) as n
        from zones
      ) as s
  faults:
    null custs.region: m
    null custs.boss: ""
