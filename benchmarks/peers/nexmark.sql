-- The queries of Nexmark, in words that both engines take. works/nexmark.py has their views, and the variables.
--
-- A heading names a query, and the columns that its checksum covers: all but those that a tie in a ranking leaves
-- open. An @ marks a time.

-- q0: auction, bidder, price, @ts, extra
select auction, bidder, price, ts, extra from bid

-- q1: auction, bidder, euros, @ts, extra
select auction, bidder, ${euros} as euros, ts, extra from bid

-- q2: auction, price
select auction, price from bid where mod(auction, 123) = 0

-- q3: name, city, state, id
select p.name, p.city, p.state, a.id from auction a join person p on a.seller = p.id
where a.category = 10 and p.state in ('OR', 'ID', 'CA')

-- q4: category, mean
select category, avg(best) as mean from (
  select a.category, max(b.price) as best from auction a join bid b on a.id = b.auction
  where b.ts between a.ts and a.expires group by a.id, a.category
) group by category

-- q5: auction, bids
select c.auction, c.bids from (
  select auction, count(*) as bids, window_start as opens, window_end as closes
  from table(hop(table bid, descriptor(ts), interval '2' second, interval '10' second))
  group by auction, window_start, window_end
) c join (
  select max(bids) as most, opens, closes from (
    select count(*) as bids, window_start as opens, window_end as closes
    from table(hop(table bid, descriptor(ts), interval '2' second, interval '10' second))
    group by auction, window_start, window_end
  ) group by opens, closes
) m on c.opens = m.opens and c.closes = m.closes and c.bids >= m.most

-- q7: auction, price, bidder, @ts, extra
select b.auction, b.price, b.bidder, b.ts, b.extra from bid b join (
  select max(price) as most, window_end as closes from table(tumble(table bid, descriptor(ts), interval '10' second))
  group by window_start, window_end
) w on b.price = w.most
where b.ts between w.closes - interval '10' second and w.closes

-- q8: id, name, @opens
select p.id, p.name, p.opens from (
  select id, name, window_start as opens, window_end as closes
  from table(tumble(table person, descriptor(ts), interval '10' second)) group by id, name, window_start, window_end
) p join (
  select seller, window_start as opens, window_end as closes
  from table(tumble(table auction, descriptor(ts), interval '10' second)) group by seller, window_start, window_end
) a on p.id = a.seller and p.opens = a.opens and p.closes = a.closes

-- q9: id, item, description, initial_bid, reserve, @ts, @expires, seller, category, extra, auction, price, @bid_ts
select
  id, item, description, initial_bid, reserve, ts, expires, seller, category, extra,
  auction, bidder, price, bid_ts, bid_extra
from (
  select a.*, b.auction, b.bidder, b.price, b.ts as bid_ts, b.extra as bid_extra,
    row_number() over (partition by a.id order by b.price desc, b.ts) as place
  from auction a join bid b on a.id = b.auction where b.ts between a.ts and a.expires
) where place <= 1

-- q10: auction, bidder, price, @ts, extra, bid_day, bid_minute
select auction, bidder, price, ts, extra,
  date_format(ts, 'yyyy-MM-dd') as bid_day, date_format(ts, 'HH:mm') as bid_minute
from bid

-- q11: bidder, bids, @opens, @closes
select bidder, count(*) as bids,
  session_start(ts, interval '10' second) as opens, session_end(ts, interval '10' second) as closes
from bid group by bidder, session(ts, interval '10' second)

-- q13: auction, bidder, price, @ts, label
select b.auction, b.bidder, b.price, b.ts, l.label from (select *, proctime() as arrival from bid) b
join labels for system_time as of b.arrival as l on mod(b.auction, 10000) = l.id

-- q14: auction, bidder, euros, part_of_day, @ts, extra, letters_c
select auction, bidder, ${euros} as euros,
  case when hour(ts) between 8 and 18 then 'day' when hour(ts) <= 6 or hour(ts) >= 20 then 'night' else 'other' end
    as part_of_day,
  ts, extra, char_length(extra) - char_length(replace(extra, 'c', '')) as letters_c
from bid where ${euros} > 1000000 and ${euros} < 50000000

-- q15: bid_day, bids, bids1, bids2, bids3, bidders, bidders1, bidders2, bidders3, lots, lots1, lots2, lots3
select date_format(ts, 'yyyy-MM-dd') as bid_day, ${counts}, ${distinct_counts}
from bid group by date_format(ts, 'yyyy-MM-dd')

-- q16: channel, bid_day, latest, bids, bids1, bids2, bids3, bidders, bidders1, bidders2, bidders3, lots, lots1, lots2, lots3
select channel, date_format(ts, 'yyyy-MM-dd') as bid_day, max(date_format(ts, 'HH:mm')) as latest,
  ${counts}, ${distinct_counts}
from bid group by channel, date_format(ts, 'yyyy-MM-dd')

-- q17: auction, bid_day, bids, bids1, bids2, bids3, lowest, highest, mean, total
select auction, date_format(ts, 'yyyy-MM-dd') as bid_day, ${counts},
  min(price) as lowest, max(price) as highest, avg(price) as mean, sum(price) as total
from bid group by auction, date_format(ts, 'yyyy-MM-dd')

-- q18: auction, bidder, @ts
select auction, bidder, price, channel, url, ts, extra from (
  select *, row_number() over (partition by bidder, auction order by ts desc) as place from bid
) where place <= 1

-- q19: auction, price, place
select * from (select *, row_number() over (partition by auction order by price desc) as place from bid)
where place <= 10

-- q20: auction, bidder, price, channel, url, @ts, extra, item, description, initial_bid, reserve, @opens, @expires, seller, category, item_extra
select b.*, a.item, a.description, a.initial_bid, a.reserve, a.ts as opens, a.expires, a.seller, a.category,
  a.extra as item_extra
from bid b join auction a on b.auction = a.id where a.category = 10

-- q21: auction, bidder, price, channel, channel_id
select auction, bidder, price, channel,
  case when lower(channel) = 'apple' then '0' when lower(channel) = 'google' then '1'
    when lower(channel) = 'facebook' then '2' when lower(channel) = 'baidu' then '3'
    else regexp_extract(url, '(&|^)channel_id=([^&]*)', 2) end as channel_id
from bid
where regexp_extract(url, '(&|^)channel_id=([^&]*)', 2) is not null
  or lower(channel) in ('apple', 'google', 'facebook', 'baidu')

-- q22: auction, bidder, price, channel, folder1, folder2, folder3
select auction, bidder, price, channel,
  split_index(url, '/', 3) as folder1, split_index(url, '/', 4) as folder2, split_index(url, '/', 5) as folder3
from bid

-- q23: bidder, price, channel, url, extra, id, name, email, card, city, state, person_extra, item, description, initial_bid, reserve, @opens, @expires, seller, category, item_extra
select b.bidder, b.price, b.channel, b.url, b.extra,
  p.id, p.name, p.email, p.card, p.city, p.state, p.extra as person_extra,
  a.item, a.description, a.initial_bid, a.reserve, a.ts as opens, a.expires, a.seller, a.category, a.extra as item_extra
from bid b join person p on p.id = b.bidder join auction a on a.seller = b.bidder
