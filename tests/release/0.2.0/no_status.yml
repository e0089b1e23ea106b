version: 1
title: No status
fault: {kind: null_column, asset: public.orders, column: status}
