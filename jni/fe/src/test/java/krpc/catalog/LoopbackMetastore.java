package krpc.catalog;

import java.io.IOException;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.net.Socket;
import java.util.Queue;
import java.util.concurrent.ConcurrentLinkedQueue;
import krpc.catalog.proto.MetastoreConfigPB;
import org.apache.hadoop.hive.metastore.api.ThriftHiveMetastore;
import org.apache.thrift.TException;
import org.apache.thrift.server.TServer;
import org.apache.thrift.server.TThreadPoolServer;
import org.apache.thrift.transport.TServerSocket;

/** Hive's own handler as a Thrift server. Hive's launcher would listen on every interface. */
public final class LoopbackMetastore implements AutoCloseable {
  private final Queue<Socket> connections = new ConcurrentLinkedQueue<>();
  private final ServerSocket listener;
  private final TServer server;

  /** Takes a MetastoreConfigPB with a state folder. */
  public LoopbackMetastore(byte[] config) throws IOException, TException, CatalogException {
    var handler = EmbeddedHive.in(MetastoreConfigPB.parseFrom(config).getStateDir()).connection();
    listener =
        new ServerSocket(0, 0, InetAddress.getByName("127.0.0.1")) {
          @Override
          public Socket accept() throws IOException {
            Socket connection = super.accept();
            connections.add(connection);
            return connection;
          }
        };
    server =
        new TThreadPoolServer(
            new TThreadPoolServer.Args(new TServerSocket(listener))
                .processor(new ThriftHiveMetastore.Processor<>(handler)));
    Thread thread = new Thread(server::serve);
    thread.setDaemon(true);
    thread.start();
  }

  /** NothingPB to the MetastoreConfigPB that reaches this server. */
  public byte[] config(byte[] nothing) {
    return MetastoreConfigPB.newBuilder()
        .setUri("thrift://127.0.0.1:" + listener.getLocalPort())
        .build()
        .toByteArray();
  }

  void closeConnections() throws IOException {
    for (Socket connection : connections) {
      connection.close();
    }
  }

  @Override
  public void close() throws IOException {
    server.stop();
    closeConnections();
  }
}
