-- SAP HANA: S.ZLOG for S.T"]
-- Run this as the table's owner, and let SPILE select from the log.
-- TRUNCATE fires no trigger, and a table conversion or an upgrade may drop them: run `spile reload` after either.
CREATE COLUMN TABLE "S"."ZLOG" (
  "SEQ" BIGINT PRIMARY KEY,
  "OP" NVARCHAR(1) NOT NULL,
  "TS" TIMESTAMP NOT NULL,
  "K_MANDT" NVARCHAR(3),
  "K_N" INTEGER
);
CREATE SEQUENCE "S"."ZLOG_SEQ" START WITH 1 NO CACHE;
CREATE TRIGGER "S"."ZLOG_I" AFTER INSERT ON "S"."T""]" REFERENCING NEW ROW AS n FOR EACH ROW
BEGIN
  INSERT INTO "S"."ZLOG" ("SEQ", "OP", "TS", "K_MANDT", "K_N") VALUES ("S"."ZLOG_SEQ".NEXTVAL, 'I', CURRENT_UTCTIMESTAMP, :n."MANDT", :n."N");
END;
CREATE TRIGGER "S"."ZLOG_U" AFTER UPDATE ON "S"."T""]" REFERENCING NEW ROW AS n, OLD ROW AS o FOR EACH ROW
BEGIN
  IF :o."MANDT" <> :n."MANDT" OR :o."N" <> :n."N" THEN
    INSERT INTO "S"."ZLOG" ("SEQ", "OP", "TS", "K_MANDT", "K_N") VALUES ("S"."ZLOG_SEQ".NEXTVAL, 'D', CURRENT_UTCTIMESTAMP, :o."MANDT", :o."N");
  END IF;
  INSERT INTO "S"."ZLOG" ("SEQ", "OP", "TS", "K_MANDT", "K_N") VALUES ("S"."ZLOG_SEQ".NEXTVAL, 'U', CURRENT_UTCTIMESTAMP, :n."MANDT", :n."N");
END;
CREATE TRIGGER "S"."ZLOG_D" AFTER DELETE ON "S"."T""]" REFERENCING OLD ROW AS o FOR EACH ROW
BEGIN
  INSERT INTO "S"."ZLOG" ("SEQ", "OP", "TS", "K_MANDT", "K_N") VALUES ("S"."ZLOG_SEQ".NEXTVAL, 'D', CURRENT_UTCTIMESTAMP, :o."MANDT", :o."N");
END;
-- Run this regularly. An entity that has not read the entries by then reads its table again.
DELETE FROM "S"."ZLOG" WHERE "SEQ" < (SELECT MAX("SEQ") FROM "S"."ZLOG" WHERE "TS" < ADD_SECONDS(CURRENT_UTCTIMESTAMP, -3600));
DROP TRIGGER "S"."ZLOG_I";
DROP TRIGGER "S"."ZLOG_U";
DROP TRIGGER "S"."ZLOG_D";
DROP SEQUENCE "S"."ZLOG_SEQ";
DROP TABLE "S"."ZLOG";

-- SQL Server: S.ZLOG for S.T"]
-- Run this as the table's owner, and let SPILE select from the log.
-- TRUNCATE, partition switches and bulk loads without FIRE_TRIGGERS fire no trigger: run `spile reload` after them.
-- A table with a trigger refuses statements that have OUTPUT without INTO. Make sure that its writers use none.
CREATE SEQUENCE [S].[ZLOG_seq] AS bigint START WITH 1;
GO
CREATE TABLE [S].[ZLOG] (
  [SEQ] bigint DEFAULT (NEXT VALUE FOR [S].[ZLOG_seq]) PRIMARY KEY,
  [OP] char(1) NOT NULL,
  [TS] datetime2(6) DEFAULT SYSUTCDATETIME() NOT NULL,
  [K_MANDT] varchar(3) COLLATE SQL_Latin1_General_CP850_BIN2,
  [K_N] int
);
GO
CREATE TRIGGER [S].[ZLOG_write] ON [S].[T"]]] AFTER INSERT, UPDATE, DELETE AS
BEGIN
  SET NOCOUNT ON;
  INSERT INTO [S].[ZLOG] ([OP], [K_MANDT], [K_N]) SELECT 'D', [MANDT], [N]
  FROM (SELECT [MANDT], [N], CAST([MANDT] AS varbinary(8000)) AS [bytes 1], CAST([N] AS varbinary(8000)) AS [bytes 2] FROM deleted EXCEPT SELECT [MANDT], [N], CAST([MANDT] AS varbinary(8000)) AS [bytes 1], CAST([N] AS varbinary(8000)) AS [bytes 2] FROM inserted) gone;
  INSERT INTO [S].[ZLOG] ([OP], [K_MANDT], [K_N]) SELECT CASE WHEN EXISTS (SELECT 1 FROM deleted) THEN 'U' ELSE 'I' END, [MANDT], [N] FROM inserted;
END;
GO
-- Run this regularly. An entity that has not read the entries by then reads its table again.
DELETE FROM [S].[ZLOG] WHERE [SEQ] < (SELECT MAX([SEQ]) FROM [S].[ZLOG] WHERE [TS] < DATEADD(second, -3600, SYSUTCDATETIME()));
GO
DROP TRIGGER IF EXISTS [S].[ZLOG_write];
GO
DROP TABLE IF EXISTS [S].[ZLOG];
GO
DROP SEQUENCE IF EXISTS [S].[ZLOG_seq];
GO

-- SAP HANA: ZLOG_VBAK for VBAK
-- First create the transparent table ZLOG_VBAK in SE11, not buffered and with no client field of its own:
--   SEQ          DEC(19), the key
--   OP           CHAR(1)
--   TS           CHAR(14)
--   K_MANDT      CHAR(3), as VBAK-MANDT
--   K_VBELN      CHAR(10), as VBAK-VBELN
-- Then run this in HANA, in the ABAP system's schema.
-- TRUNCATE fires no trigger, and a table conversion or an upgrade may drop them: run `spile reload` after either.
CREATE SEQUENCE "ZLOG_VBAK_SEQ" START WITH 1 NO CACHE;
CREATE TRIGGER "ZLOG_VBAK_I" AFTER INSERT ON "VBAK" REFERENCING NEW ROW AS n FOR EACH ROW
BEGIN
  INSERT INTO "ZLOG_VBAK" ("SEQ", "OP", "TS", "K_MANDT", "K_VBELN") VALUES ("ZLOG_VBAK_SEQ".NEXTVAL, 'I', TO_VARCHAR(CURRENT_UTCTIMESTAMP, 'YYYYMMDDHH24MISS'), :n."MANDT", :n."VBELN");
END;
CREATE TRIGGER "ZLOG_VBAK_U" AFTER UPDATE ON "VBAK" REFERENCING NEW ROW AS n, OLD ROW AS o FOR EACH ROW
BEGIN
  IF :o."MANDT" <> :n."MANDT" OR :o."VBELN" <> :n."VBELN" THEN
    INSERT INTO "ZLOG_VBAK" ("SEQ", "OP", "TS", "K_MANDT", "K_VBELN") VALUES ("ZLOG_VBAK_SEQ".NEXTVAL, 'D', TO_VARCHAR(CURRENT_UTCTIMESTAMP, 'YYYYMMDDHH24MISS'), :o."MANDT", :o."VBELN");
  END IF;
  INSERT INTO "ZLOG_VBAK" ("SEQ", "OP", "TS", "K_MANDT", "K_VBELN") VALUES ("ZLOG_VBAK_SEQ".NEXTVAL, 'U', TO_VARCHAR(CURRENT_UTCTIMESTAMP, 'YYYYMMDDHH24MISS'), :n."MANDT", :n."VBELN");
END;
CREATE TRIGGER "ZLOG_VBAK_D" AFTER DELETE ON "VBAK" REFERENCING OLD ROW AS o FOR EACH ROW
BEGIN
  INSERT INTO "ZLOG_VBAK" ("SEQ", "OP", "TS", "K_MANDT", "K_VBELN") VALUES ("ZLOG_VBAK_SEQ".NEXTVAL, 'D', TO_VARCHAR(CURRENT_UTCTIMESTAMP, 'YYYYMMDDHH24MISS'), :o."MANDT", :o."VBELN");
END;
-- Run this regularly. An entity that has not read the entries by then reads its table again.
DELETE FROM "ZLOG_VBAK" WHERE "SEQ" < (SELECT MAX("SEQ") FROM "ZLOG_VBAK" WHERE "TS" < TO_VARCHAR(ADD_SECONDS(CURRENT_UTCTIMESTAMP, -3600), 'YYYYMMDDHH24MISS'));
-- Delete the table in SE11 only afterwards: without it, the triggers would fail every write.
DROP TRIGGER "ZLOG_VBAK_I";
DROP TRIGGER "ZLOG_VBAK_U";
DROP TRIGGER "ZLOG_VBAK_D";
DROP SEQUENCE "ZLOG_VBAK_SEQ";

