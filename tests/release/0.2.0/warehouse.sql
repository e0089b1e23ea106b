
create table orders(id int, cust int, amt numeric, status text, note text);
insert into orders values (1,10,5,'paid','a'), (2,10,7,'void','b'), (3,20,9,'paid','c');
create table custs(id int, region text);
insert into custs values (10,'eu'), (20,'us');
create view rev as select sum(amt) as total from orders where status = 'paid';
create view goal as select 2 * total as total from rev;
