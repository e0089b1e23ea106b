BEGIN TRANSACTION;
CREATE TABLE hints (
    id integer primary key autoincrement,
    urn text not null,
    aspect text not null,
    due real not null,
    unique (urn, aspect)
);
INSERT INTO "hints" VALUES(1,'urn:li:dataset:(urn:li:dataPlatform:postgres,shop.public.orders,PROD)','ownership',0.0);
CREATE TABLE spending (ended real not null, seconds real not null);
DELETE FROM "sqlite_sequence";
INSERT INTO "sqlite_sequence" VALUES('hints',1);
COMMIT;
PRAGMA user_version = 1;
PRAGMA application_id = 0;
