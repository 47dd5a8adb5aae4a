package krpc.sql;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import com.google.protobuf.ByteString;
import com.google.protobuf.TextFormat;
import java.util.List;
import java.util.Random;
import krpc.catalog.CatalogException;
import krpc.catalog.ColumnTypes;
import krpc.catalog.Names;
import krpc.catalog.proto.CsvOptionsPB;
import krpc.catalog.proto.ExecDdlRequestPB;
import krpc.catalog.proto.ResetMetadataRequestPB;
import krpc.catalog.proto.SetOptionPB;
import krpc.catalog.proto.TablePB;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class StatementParserTest {
  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      quoteCharacter = '~',
      textBlock =
          """
create database Sales              | create_database {name: 'sales'}
CREATE DATABASE IF NOT EXISTS `d`; | create_database {name: 'd' if_not_exists: true}
DROP DATABASE d RESTRICT           | drop_database {name: 'd'}
DROP DATABASE IF EXISTS d CASCADE  | drop_database {name: 'd' if_exists: true cascade: true}
DROP TABLE /* /* a */ b */ 1.2x    | drop_table {name {database: '1' table: '2x'}}
DROP TABLE d.2024                  | drop_table {name {database: 'd' table: '2024'}}
DROP TABLE t -- gone               | drop_table {name {database: 'here' table: 't'}}
DROP /* x */ TABLE IF EXISTS "D".t | drop_table {name {database: 'd' table: 't'} if_exists: true}
""")
  void parsesDdl(String sql, String expected) throws Exception {
    assertEquals(new Statement.Ddl(TextFormat.parse(expected, ExecDdlRequestPB.class)), parse(sql));
  }

  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      quoteCharacter = '~',
      textBlock =
          """
          REFRESH t               | scope {database: 'here' table: 't'} must_exist: true
          INVALIDATE METADATA d.t | scope {database: 'd' table: 't'}
          invalidate metadata;    | scope {}
          """)
  void parsesResets(String sql, String expected) throws Exception {
    assertEquals(
        new Statement.Reset(TextFormat.parse(expected, ResetMetadataRequestPB.class)), parse(sql));
  }

  @Test
  void parsesTheStatementsThatOnlyRead() throws Exception {
    assertEquals(new Statement.Use("d"), parse("\uFEFFUSE D;\r\n"));
    assertEquals(new Statement.ShowDatabases(), parse("show databases"));
    assertEquals(new Statement.ShowTables("here"), parse("SHOW TABLES"));
    assertEquals(new Statement.ShowTables("d"), parse("SHOW TABLES IN d"));
    assertEquals(new Statement.Describe(Names.table("here", "table")), parse("DESCRIBE table"));
  }

  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      textBlock =
          """
          BOOLEAN        | boolean
          TINYINT        | tinyint
          SMALLINT       | smallint
          int            | int
          Integer        | int
          BIGINT         | bigint
          FLOAT          | float
          DOUBLE         | double
          DECIMAL        | decimal(18,3)
          DECIMAL(5)     | decimal(5,0)
          DECIMAL(38,38) | decimal(38,38)
          STRING         | string
          VARCHAR        | string
          STRING(7)      | varchar(7)
          VARCHAR(65535) | varchar(65535)
          DATE           | date
          TIMESTAMP      | timestamp
          """)
  void parsesTypes(String type, String expected) throws Exception {
    TablePB table = table("CREATE TABLE t (c " + type + ")");
    assertEquals(expected, ColumnTypes.toText(table.getColumns(0).getType()));
  }

  @Test
  void parsesTheClausesOfTables() throws Exception {
    TablePB plain = table("CREATE TABLE t (date DATE, \"Größe \"\"😀\"\"\" INT)");
    assertEquals(TablePB.Format.PARQUET, plain.getFormat());
    assertEquals("größe \"😀\"", plain.getColumns(1).getName());

    String start = "CREATE EXTERNAL TABLE t (a INT) ";
    TablePB external = table(start + "STORED AS CSV LOCATION '/It''s\\; --'");
    assertTrue(external.getExternal());
    assertEquals(TablePB.Format.CSV, external.getFormat());
    assertEquals("/It's\\; --", external.getLocation());
    assertEquals(external, table(start + "LOCATION '/It''s\\; --' STORED AS CSV"));
  }

  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      quoteCharacter = '~',
      textBlock =
          """
CREATE TABEL t                       | 8  | expected DATABASE, EXTERNAL or TABLE, but found "TABEL"
~~                                   | 1  | but found the end of the statement
CREATE TABLE t (a INT b INT)         | 23 | expected "," or ")"
CREATE TABLE t (a BLOB)              | 19 | VARCHAR or TEXT, but found "BLOB"
CREATE TABLE t (a DECIMAL(39))       | 19 | from 1 to 38
CREATE TABLE t (a DECIMAL(3,4))      | 19 | from 0 to 3
CREATE TABLE t (a STRING(4294967297))| 19 | from 1 to 65535
CREATE TABLE t ("" INT)              | 17 | not a valid column name
CREATE TABLE t (a INT) STORED AS ORC | 34 | expected PARQUET or CSV
CREATE TABLE t (a INT) LOCATION ''   | 33 | empty
CREATE TABLE t (a INT) LOCATION '/a  | 33 | never closed
DROP TABLE `../x`                    | 12 | not a valid table name
USE a; USE b                         | 8  | expected the end of the statement
/* 😀 */ USE /*                       | 13 | never closed
/* /* */ DROP TABLE t                | 1  | never closed
SELECT 1; SELECT 2                   | 11 | expected the end of the statement
SELEKT 1                             | 1  | expected EXPLAIN, SELECT, INSERT
truncate t                           | 1  | TRUNCATE is not supported
EXPLAIN DELETE FROM t                | 9  | DELETE is not supported
EXPLAIN SHOW TABLES                  | 9  | can be explained
CREATE VIEW v AS SELECT 1            | 8  | CREATE VIEW is not supported
CREATE OR REPLACE TABLE t AS VALUES 1| 8  | CREATE OR REPLACE is not supported
INSERT OVERWRITE t VALUES (1)        | 8  | INSERT OVERWRITE is not supported
INSERT INTO t (a) DEFAULT VALUES     | 19 | expected SELECT, WITH or VALUES
CREATE TABLE t                       | 15 | may leave out its columns
CREATE EXTERNAL TABLE t              | 24 | may leave out its columns
CREATE TABLE t (a INT) AS SELECT 1   | 24 | takes its columns from the query
CREATE TABLE t LOCATION '/a' AS (x)  | 30 | not supported with EXTERNAL or LOCATION
CREATE TABLE t STORED AS CSV AS (x)  | 30 | CSV is not supported
CREATE TABLE t WITH (skip 1, SKIP 2) | 30 | given twice
CREATE TABLE t WITH (delimiter ';;') | 22 | delimiter must be
CREATE TABLE t WITH (encoding 'big5')| 22 | encoding must be
CREATE TABLE t WITH (date_format 'd')| 22 | date_format must have
CREATE TABLE t WITH (comment '#')    | 22 | expected delimiter, escape, quote
CREATE TABLE t WITH (quote '`')      | 28 | quote must be
CREATE TABLE t WITH (skip 1) STORED AS PARQUET | 16 | options are for CSV
SET a = 1 2                          | 11 | expected the end of the statement
SET a =                              | 8  | expected a value
""")
  void errorsHavePositions(String sql, int column, String words) {
    assertFails(ByteString.copyFromUtf8(sql), "line 1, column " + column + ": ", words);
  }

  @Test
  void parsesOptionsWithOrWithoutEqualsAmongClausesInAnyOrder() throws Exception {
    String start = "CREATE EXTERNAL TABLE t ";
    TablePB table =
        table(
            start + "STORED AS CSV LOCATION '/a' OPTIONS (delimiter '\\t', header false, skip 2)");
    assertEquals(
        TextFormat.parse("delimiter: '\\t' no_header: true skip_rows: 2", CsvOptionsPB.class),
        table.getCsv());
    assertEquals(
        table, table(start + "WITH (SKIP = 2, header = FALSE, delimiter = '\t') LOCATION '/a'"));
    assertEquals(TablePB.Format.OTHER, table(start + "LOCATION '/a'").getFormat());
  }

  @Test
  void keepsEachQueryAtItsLineAndColumn() throws Exception {
    assertEquals(new Statement.Select("(SELECT ';') "), parse("\uFEFF(SELECT ';') ; -- done"));
    assertEquals(
        new Statement.Explain(new Statement.Select("\n        VALUES (1)"), true),
        parse("EXPLAIN\r\nANALYZE VALUES (1)"));
    assertEquals(
        new Statement.Insert(Names.table("d", "t"), List.of("b", "a"), " ".repeat(23) + "WITH x"),
        parse("INSERT INTO d.t (B, a) WITH x"));
    assertEquals(
        new Statement.Insert(Names.table("here", "t"), List.of(), " ".repeat(14) + "(SELECT 1)"),
        parse("INSERT INTO t (SELECT 1)"));
    var create = (Statement.CreateAs) parse("CREATE TABLE IF NOT EXISTS t AS SELECT 1");
    assertEquals(" ".repeat(32) + "SELECT 1", create.query());
    assertTrue(create.create().getIfNotExists());
  }

  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      quoteCharacter = '~',
      textBlock =
          """
          SET;                   | ~~
          SET Mem_Limit = 1.5GB; | name: 'mem_limit' value: '1.5GB'
          set pool to 'A b'      | name: 'pool' value: 'A b'
          SET a=-1               | name: 'a' value: '-1'
          SET a = ''             | name: 'a' value: ''
          RESET a                | name: 'a'
          """)
  void parsesSettings(String sql, String expected) throws Exception {
    assertEquals(
        new Statement.SetOption(TextFormat.parse(expected, SetOptionPB.class)), parse(sql));
  }

  @Test
  void countsLinesHoweverTheyEnd() {
    assertFails(ByteString.copyFromUtf8("-- a\r\n\n/*\r*/ SHOW x"), "line 4, column 9: ", "\"x\"");
  }

  @Test
  void refusesBadUtf8() {
    ByteString sql = ByteString.copyFrom(new byte[] {'U', 'S', 'E', ' ', (byte) 0xe9, 'x'});
    assertFails(sql, "line 1, column 5: ", "UTF-8");
  }

  @Test
  void refusesWhatIsOverTheLimits() throws Exception {
    String longest = "USE d" + " ".repeat(SqlText.MAX_BYTES - 5);
    assertEquals(new Statement.Use("d"), parse(longest));
    assertFails(ByteString.copyFromUtf8(longest + " "), "the statement is too long", "1048576");
  }

  /** Changing the case of any of these would take from minutes to hours. */
  @Test
  void refusesTheLongestWordOfLettersWithSpecialCasing() {
    for (String letter : List.of("ß", "İ", "Σ")) {
      String sql = "USE " + letter.repeat(SqlText.MAX_BYTES / 2 - 2);
      assertFails(ByteString.copyFromUtf8(sql), "line 1, column 5: ", "not a valid database name");
    }
  }

  @Test
  void anErrorQuotesLittleAndStaysOnOneLine() {
    String sql = "USE `a\n" + "b".repeat(100_000) + "`";
    String message = assertThrows(CatalogException.class, () -> parse(sql)).getMessage();
    assertTrue(message.length() < 500 && message.contains("a\\x0ab"), message);
  }

  @Test
  void anyDamagedStatementParsesOrGivesPosition() {
    String sound =
        "CREATE EXTERNAL TABLE IF NOT EXISTS d.t (a DECIMAL(9,2), `b` STRING) LOCATION '/'";
    List<String> pieces =
        List.of("", "'", "`", "(", ")", ",", ".", ";", "/*", "--", "\0", "😀", " ");
    Random random = new Random(1);
    int refused = 0;
    for (int i = 0; i < 5_000; i++) {
      int at = random.nextInt(sound.length());
      String piece = pieces.get(random.nextInt(pieces.size()));
      String sql = new StringBuilder(sound).replace(at, at + random.nextInt(9), piece).toString();
      try {
        parse(sql);
      } catch (CatalogException e) {
        assertTrue(e.getMessage().startsWith("line 1, column "), sql + " gave " + e);
        refused++;
      }
    }
    assertTrue(refused > 4_000);
  }

  private static Statement parse(String sql) throws CatalogException {
    return StatementParser.parse(SqlText.decode(ByteString.copyFromUtf8(sql)), "here");
  }

  private static TablePB table(String sql) throws CatalogException {
    return ((Statement.Ddl) parse(sql)).request().getCreateTable().getTable();
  }

  private static void assertFails(ByteString sql, String start, String words) {
    String message =
        assertThrows(
                CatalogException.class, () -> StatementParser.parse(SqlText.decode(sql), "here"))
            .getMessage();
    assertTrue(message.startsWith(start) && message.contains(words), message);
  }
}
