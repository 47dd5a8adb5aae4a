package krpc.catalog;

import com.google.common.util.concurrent.Uninterruptibles;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionException;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Semaphore;
import java.util.concurrent.TimeUnit;
import krpc.common.Common.StatusPB.Code;
import org.apache.hadoop.hive.metastore.api.AlreadyExistsException;
import org.apache.hadoop.hive.metastore.api.MetaException;
import org.apache.hadoop.hive.metastore.api.NoSuchObjectException;
import org.apache.hadoop.hive.metastore.api.ThriftHiveMetastore.Iface;
import org.apache.thrift.TException;
import org.apache.thrift.protocol.TProtocolException;
import org.apache.thrift.transport.TTransportException;

/**
 * Runs calls to Hive one at a time, on a thread of its own: the embedded handler keeps a database
 * connection for each thread that calls it, and needs a context class loader. Any thread may call.
 */
final class HiveSession implements AutoCloseable {
  interface Read<T> {
    T from(Iface hive) throws TException;
  }

  interface Write {
    void to(Iface hive) throws TException;
  }

  private static final long LONGEST_WAIT_S = 30;

  private final HiveConnector connector;
  private final Semaphore turn = new Semaphore(1, /* fair= */ true);
  private final ExecutorService thread = Executors.newSingleThreadExecutor(HiveSession::newThread);

  HiveSession(HiveConnector connector) {
    this.connector = connector;
  }

  /** Tries once more on a new connection, as the server may have restarted since the last call. */
  <T> T read(Read<T> read) throws CatalogException {
    return run(read, 2);
  }

  /** Never sends twice. Callers read first, which replaces a connection that has died idle. */
  void write(Write write) throws CatalogException {
    run(
        hive -> {
          write.to(hive);
          return null;
        },
        1);
  }

  @Override
  public void close() {
    CompletableFuture.runAsync(connector::disconnect, thread).join();
    thread.shutdown();
  }

  private <T> T run(Read<T> call, int attempts) throws CatalogException {
    takeTurn(turn, connector.description());
    try {
      // A call that has begun is waited for, or a change could land after its invalidation.
      return CompletableFuture.supplyAsync(() -> attempt(call, attempts), thread).join();
    } catch (CompletionException e) {
      throw translate(e.getCause());
    } finally {
      turn.release();
    }
  }

  private <T> T attempt(Read<T> call, int attempts) {
    try {
      return call.from(connector.connection());
    } catch (TTransportException | TProtocolException | MetaException | RuntimeException e) {
      // Derby shuts down if it cannot write its log, and Hive would keep the dead connection.
      connector.disconnect();
      if (attempts > 1) {
        return attempt(call, attempts - 1);
      }
      throw new CompletionException(e);
    } catch (TException | CatalogException e) {
      throw new CompletionException(e);
    }
  }

  /** The caller releases it. */
  static void takeTurn(Semaphore turn, String what) throws CatalogException {
    if (!Uninterruptibles.tryAcquireUninterruptibly(turn, LONGEST_WAIT_S, TimeUnit.SECONDS)) {
      throw new CatalogException(
          Code.TIMED_OUT,
          what + " has been busy for " + LONGEST_WAIT_S + " s, so this was not done");
    }
  }

  private CatalogException translate(Throwable failure) {
    if (failure instanceof CatalogException ours) {
      return ours;
    }
    if (failure instanceof TTransportException || failure instanceof TProtocolException) {
      return new CatalogException(
          Code.NETWORK_ERROR, "no answer from " + connector.description(), failure);
    }
    Code code = Code.RUNTIME_ERROR;
    if (failure instanceof AlreadyExistsException) {
      code = Code.ALREADY_PRESENT;
    } else if (failure instanceof NoSuchObjectException) {
      code = Code.NOT_FOUND;
    }
    return new CatalogException(code, connector.description() + " failed", failure);
  }

  private static Thread newThread(Runnable body) {
    Thread thread = new Thread(body, "metastore");
    thread.setContextClassLoader(HiveSession.class.getClassLoader());
    thread.setDaemon(true);
    return thread;
  }
}
