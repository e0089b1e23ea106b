select customers.region, sum(paid_orders.amount) as total
from {{ ref('paid_orders') }} as paid_orders
join {{ source('raw', 'customers') }} as customers on customers.id = paid_orders.customer_id
group by customers.region
