"""Takes SQL, constraints and tests, and gives what they ask of the source tables' rows. No row is read.

Each expression becomes a `Value`, which says from which source column or constant it comes, and when. A comparison of
two values then becomes a `Condition` on source columns, however many models lie between. With

    create view sized as select id, case when cents / 100 > 50 then 'big' else 'small' end as size from orders

the filter `size = 'big'` in another model becomes `orders.cents > 5000`.

All of this only guides the drawing. What is misread costs a witness, and never changes an outcome.
"""
