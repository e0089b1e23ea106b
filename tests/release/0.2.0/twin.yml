version: 1
catalog: {server: local}
warehouse: {url: "postgresql:///shop", dump: warehouse.sql}
publish: {incidents: observed}
