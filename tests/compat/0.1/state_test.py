"""The cluster's folder that state_make.sh made with release 0.1 still serves, at another path."""

import shutil
from pathlib import Path

from support import JVM_FLAG, ProgramTest

TABLES = {
    "default.no_rows": "id\n",
    "shop.kinds": "b,t,s,i,l,f,d,narrow,wide,größe x,v,day,ts\n"
    "true,-128,32767,-2147483648,9223372036854775807,1.5,0.1,1234567.89,-1234567890123456789012345678.0123456789,"
    '"日本語, ""x""","",0001-01-01,2024-02-29 23:59:59.999999\n'
    ",,,7,,,,,,,,,\n",
    "shop.copied": "i,narrow\n-2147483648,1234567.89\n7,\n",
    "shop.parquet_folder": "i,narrow\n-2147483648,1234567.89\n7,\n",
    "shop.csv_folder": 'id,name\n1,one\n2,"a,b"\n',
    "shop.csv_file": "day,amount,name\n2024-01-02,1234.50,café\n2024-01-03,,x\n",
}
TYPES = "boolean tinyint smallint int bigint float double decimal(9,2) decimal(38,10) string varchar(5) date timestamp"


class StateTest(ProgramTest):
    def sql(self, statements):
        return self.succeeds(self.cluster("sql", "--csv", text=statements))

    def rows(self, statement):
        return self.sql(statement).splitlines()[1:]

    def check_untidy_files(self):
        """Files that release 0.1 read with no option, and the rows that it gave for them."""
        files = {
            "utf-16": ("id\tname\r\n3\t😀\r\n".encode("utf-16"), ["3,😀"]),
            "titled": (b"Sales;\n;\nName;ID\r\nx;004\n  \n;;;\r\n", ["4,x"]),
            "empty": (b'id,name\n5,""\n"",""\n6,"C:\\"\n', ["5,", "6,C:\\"]),
        }
        for name, (content, _) in files.items():
            (self.dir / "catalog/warehouse/files/csv" / name).write_bytes(content)
        expected = [row for _, rows in files.values() for row in rows]
        self.assertEqual(self.rows("SELECT * FROM shop.csv_folder WHERE id > 2 ORDER BY id"), expected)

    def test_every_table_is_there_and_can_be_changed(self):
        shutil.unpack_archive(Path(__file__).with_name("state.tar.xz"), self.dir)
        self.succeeds(self.cluster("start", "--executors=1", JVM_FLAG))

        databases = self.rows("SHOW DATABASES")
        self.assertEqual(databases, ["default", "shop", "vacant"])
        tables = [f"{database}.{table}" for database in databases for table in self.rows(f"SHOW TABLES IN {database}")]
        self.assertCountEqual(tables, TABLES)
        types = [row.partition(",")[2].strip('"').lower() for row in self.rows("DESCRIBE shop.kinds")]
        self.assertEqual(types, TYPES.split())
        for table, expected in TABLES.items():
            self.assertEqual(self.sql(f"SELECT * FROM {table} ORDER BY 1"), expected)

        self.check_untidy_files()

        self.sql("INSERT INTO no_rows VALUES (1); CREATE TABLE vacant.fresh AS SELECT id FROM no_rows")
        self.assertEqual(self.rows("SELECT * FROM vacant.fresh"), ["1"])
        for table in ("shop.kinds", "shop.copied", "shop.parquet_folder"):
            self.sql(f"INSERT INTO {table} SELECT * FROM {table}")
            self.assertCountEqual(self.rows(f"SELECT * FROM {table}"), TABLES[table].splitlines()[1:] * 2)

        # Managed tables still own their folders, and external ones do not.
        warehouse = self.dir / "catalog/warehouse"
        external = sorted(warehouse.glob("files/**/*"))
        self.sql("DROP DATABASE shop CASCADE")
        self.assertFalse((warehouse / "shop.db").exists())
        self.assertEqual(sorted(warehouse.glob("files/**/*")), external)
