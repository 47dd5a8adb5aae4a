package krpc.catalog;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.google.common.io.MoreFiles;
import com.google.common.io.RecursiveDeleteOption;
import java.io.File;
import java.io.FileNotFoundException;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.util.Arrays;
import java.util.UUID;
import krpc.catalog.proto.TableNamePB;
import krpc.common.Common.StatusPB.Code;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.FSError;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.LocalFileSystem;
import org.apache.hadoop.fs.Path;

/** The folders and files of tables, through Hadoop's file systems. Any thread may call. */
final class TableFiles {
  enum Content {
    ABSENT,
    EMPTY_FOLDER,
    FOLDER,
    FILE
  }

  interface Operation<T> {
    T on(FileSystem fileSystem, Path path) throws IOException, CatalogException;
  }

  /**
   * A file that names the one table whose DROP may delete the folder. It is kept there, as finding
   * who else uses a folder from the metastore would take a read of every table.
   */
  private static final String OWNER = ".krpc-owner";

  private static final int MAX_LOCATION_LENGTH = 2_000;

  private final Configuration configuration = new Configuration();

  TableFiles() {
    configuration.setClassLoader(TableFiles.class.getClassLoader());
  }

  /** A user's LOCATION in the form that is stored. */
  static String normalize(String location) throws CatalogException {
    String path = location.replaceFirst("^file:(//(?=/))?", "");
    if (!path.startsWith("/")
        || path.startsWith("//")
        || path.length() > MAX_LOCATION_LENGTH
        || path.chars().anyMatch(Character::isISOControl)) {
      throw CatalogException.invalid(
          "the location must be an absolute local path of at most %s printable characters, not %s"
              .formatted(MAX_LOCATION_LENGTH, Names.quoted(location)));
    }
    return new Path("file", null, path).toString();
  }

  Content contentOf(String location) throws CatalogException {
    return run(
        "read",
        location,
        (fileSystem, path) -> {
          if (!fileSystem.exists(path)) {
            return Content.ABSENT;
          }
          if (!fileSystem.getFileStatus(path).isDirectory()) {
            return Content.FILE;
          }
          return fileSystem.listStatus(path).length == 0 ? Content.EMPTY_FOLDER : Content.FOLDER;
        });
  }

  /** A place for a new table, which must neither show nor come to delete what another has left. */
  String unusedFolder(String parent, String name) throws CatalogException {
    String usual = new Path(parent, name).toString();
    boolean free = !name.equals(StagedWrites.FOLDER) && contentOf(usual) == Content.ABSENT;
    return free ? usual : usual + "-" + UUID.randomUUID();
  }

  /**
   * How a folder names its owner. A copy of a cluster has the same tables, and has its own copy
   * only of what is under their database's folder. So any other folder also names that one.
   */
  String ownerName(TableNamePB table, String location, String databaseFolder)
      throws CatalogException {
    String real =
        run(
            "read",
            location,
            (fileSystem, path) ->
                isLocal(fileSystem) ? "file:" + localFile(path).getCanonicalPath() : location);
    return Names.text(table)
        + (real.startsWith(databaseFolder + "/") ? "" : " of " + databaseFolder);
  }

  /** For a folder that has just been made for {@code table}, which is an {@link #ownerName}. */
  void own(String location, String table) throws CatalogException {
    run(
        "mark the owner of",
        location,
        (fileSystem, path) -> {
          try (OutputStream mark = fileSystem.create(new Path(path, OWNER))) {
            mark.write(table.getBytes(UTF_8));
          }
          return null;
        });
  }

  /** Once this returns, {@code location} is still found after a loss of power. */
  void syncWayTo(String location) throws CatalogException {
    run(
        "sync",
        location,
        (fileSystem, path) -> {
          if (isLocal(fileSystem)) {
            Disk.syncWayTo(localFile(path).toPath());
          }
          return null;
        });
  }

  /** Keeps any other table's DROP from deleting what is at {@code location}. */
  void disownFoldersAround(String location) throws CatalogException {
    run(
        "share",
        location,
        (fileSystem, path) -> {
          disownUpwards(fileSystem, path);
          if (isLocal(fileSystem)) {
            disownUpwards(fileSystem, new Path("file", null, localFile(path).getCanonicalPath()));
          }
          return null;
        });
  }

  /** Returns false if it leaves something, because the folder is not the table's alone. */
  boolean deleteIfOwned(String location, String table) throws CatalogException {
    return run(
        "delete",
        location,
        (fileSystem, path) -> {
          if (!isOwner(fileSystem, path, table)) {
            return !fileSystem.exists(path);
          }
          delete(fileSystem, path);
          return true;
        });
  }

  void deleteIfEmpty(String location) throws CatalogException {
    if (contentOf(location) == Content.EMPTY_FOLDER) {
      run(
          "delete",
          location,
          (fileSystem, path) -> fileSystem.delete(path, /* recursive= */ false));
    }
  }

  private static void disownUpwards(FileSystem fileSystem, Path start) throws IOException {
    for (Path folder = start; folder != null; folder = folder.getParent()) {
      Path mark = new Path(folder, OWNER);
      if (!fileSystem.exists(mark)) {
        continue;
      }
      if (!fileSystem.delete(mark, /* recursive= */ false)) {
        throw new IOException("cannot delete " + Names.quoted(mark.toString()));
      }
      syncParent(fileSystem, mark);
    }
  }

  static boolean isOwner(FileSystem fileSystem, Path folder, String table) throws IOException {
    byte[] name = table.getBytes(UTF_8);
    try (InputStream mark = fileSystem.open(new Path(folder, OWNER))) {
      return Arrays.equals(name, mark.readNBytes(name.length + 1));
    } catch (FileNotFoundException e) {
      return false;
    }
  }

  static void rename(FileSystem fileSystem, Path from, Path to) throws IOException {
    // Hadoop's local rename falls back on copying, one file after another.
    boolean renamed =
        isLocal(fileSystem) ? localFile(from).renameTo(localFile(to)) : fileSystem.rename(from, to);
    if (!renamed) {
      throw new IOException("the staged folder cannot be renamed");
    }
    syncParent(fileSystem, to);
  }

  private static void syncParent(FileSystem fileSystem, Path path) throws IOException {
    if (isLocal(fileSystem)) {
      Disk.sync(localFile(path.getParent()).toPath());
    }
  }

  static void delete(FileSystem fileSystem, Path path) throws IOException {
    if (isLocal(fileSystem)) {
      // Hadoop's local delete follows a link that it cannot remove.
      MoreFiles.deleteRecursively(localFile(path).toPath(), RecursiveDeleteOption.ALLOW_INSECURE);
    } else if (!fileSystem.delete(path, /* recursive= */ true)) {
      throw new IOException("cannot delete " + Names.quoted(path.toString()));
    }
  }

  static boolean isLocal(FileSystem fileSystem) {
    return fileSystem.getUri().getScheme().equals("file");
  }

  static File localFile(Path path) {
    return new File(path.toUri().getPath());
  }

  <T> T run(String verb, String location, Operation<T> operation) throws CatalogException {
    try {
      Path path = new Path(location);
      FileSystem fileSystem = path.getFileSystem(configuration);
      // The raw one hides no checksum files, and takes names with a colon.
      return operation.on(
          fileSystem instanceof LocalFileSystem local ? local.getRaw() : fileSystem, path);
    } catch (IOException | IllegalArgumentException | FSError e) {
      // The last is how Hadoop reports a full disk.
      Code code = e instanceof FileNotFoundException ? Code.NOT_FOUND : Code.IO_ERROR;
      throw new CatalogException(code, "cannot " + verb + " " + Names.quoted(location), e);
    }
  }
}
