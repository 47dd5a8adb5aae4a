package krpc.catalog;

import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.apache.hadoop.hive.metastore.api.ThriftHiveMetastore;
import org.apache.thrift.TConfiguration;
import org.apache.thrift.TException;
import org.apache.thrift.protocol.TBinaryProtocol;
import org.apache.thrift.transport.TSocket;

/** A metastore in another process, over Thrift with no authentication. */
final class RemoteHive implements HiveConnector {
  private static final Pattern URI =
      Pattern.compile("thrift://([\\w.-]+|\\[[\\p{XDigit}:.]+]):(\\d{1,5})/?");
  private static final int CONNECT_TIMEOUT_MS = 5_000;
  private static final int ANSWER_TIMEOUT_MS = 30_000;

  private final String host;
  private final int port;
  private TSocket socket;

  private RemoteHive(String host, int port) {
    this.host = host;
    this.port = port;
  }

  static RemoteHive at(String uri) throws CatalogException {
    Matcher parts = URI.matcher(uri);
    if (!parts.matches()) {
      throw CatalogException.invalid(
          "the metastore's URI must be thrift://HOST:PORT, not " + Names.quoted(uri));
    }
    return new RemoteHive(parts.group(1), Integer.parseInt(parts.group(2)));
  }

  @Override
  public ThriftHiveMetastore.Iface connection() throws TException {
    if (socket == null) {
      socket = new TSocket(new TConfiguration(), host, port, ANSWER_TIMEOUT_MS, CONNECT_TIMEOUT_MS);
      socket.open();
    }
    return new ThriftHiveMetastore.Client(new TBinaryProtocol(socket));
  }

  @Override
  public void disconnect() {
    if (socket != null) {
      socket.close();
      socket = null;
    }
  }

  @Override
  public String description() {
    return "the metastore at thrift://" + host + ":" + port;
  }
}
