package krpc.catalog;

import org.apache.hadoop.hive.metastore.api.ThriftHiveMetastore;
import org.apache.thrift.TException;

/** A way to reach a Hive Metastore. One thread makes all the calls, and uses what they give. */
interface HiveConnector {
  /** The connection, which is made if there is none. */
  ThriftHiveMetastore.Iface connection() throws TException, CatalogException;

  void disconnect();

  /** As in "the metastore at thrift://host:9083". */
  String description();
}
