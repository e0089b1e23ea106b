version: 2

sources:
  - name: raw
    tables:
      - name: customers
        columns:
          - {name: id, data_type: integer}
          - {name: region, data_type: varchar}
      - name: orders
        columns:
          - {name: id, data_type: integer}
          - {name: customer_id, data_type: integer}
          - {name: status, data_type: varchar}
          - {name: amount, data_type: "number(10, 2)"}

models:
  - name: paid_orders
    columns:
      - name: id
        data_tests: [unique, not_null]

exposures:
  - name: sales
    type: dashboard
    owner: {name: Finance}
    depends_on: [ref('revenue')]
