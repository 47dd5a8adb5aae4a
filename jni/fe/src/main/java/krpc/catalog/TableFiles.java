package krpc.catalog;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.google.common.io.MoreFiles;
import com.google.common.io.RecursiveDeleteOption;
import java.io.IOException;
import java.io.InputStream;
import java.nio.channels.FileChannel;
import java.nio.file.DirectoryIteratorException;
import java.nio.file.Files;
import java.nio.file.InvalidPathException;
import java.nio.file.NoSuchFileException;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.List;
import java.util.UUID;
import krpc.catalog.proto.TableNamePB;
import krpc.common.Common.StatusPB.Code;

/** The folders of tables, and who may delete them. Any thread may call. */
final class TableFiles {
  interface Work {
    void run() throws IOException, CatalogException;
  }

  /**
   * A file that names the one table whose DROP may delete the folder. It is kept there, as finding
   * who else uses a folder from the metastore would take a read of every table.
   */
  private static final String OWNER = ".krpc-owner";

  private static final int MAX_LOCATION_LENGTH = 2_000;

  private TableFiles() {}

  /** Of a location as a user writes it, or as it is stored. */
  static Path path(String location) throws CatalogException {
    String path = location.replaceFirst("^file:(//(?=/))?", "");
    if (!path.matches("/(?!/)\\P{Cc}*") || path.length() > MAX_LOCATION_LENGTH) {
      throw CatalogException.invalid(
          "the location must be an absolute local path of at most %s printable characters, not %s"
              .formatted(MAX_LOCATION_LENGTH, Names.quoted(location)));
    }
    try {
      return Path.of(path).normalize();
    } catch (InvalidPathException e) {
      throw new CatalogException(Code.INVALID_ARGUMENT, "the location is not valid text", e);
    }
  }

  static void run(String verb, Path path, Work work) throws CatalogException {
    try {
      work.run();
    } catch (IOException | DirectoryIteratorException e) {
      String words =
          "cannot %s %s (%s)".formatted(verb, quoted(path), e.getClass().getSimpleName());
      throw new CatalogException(
          e instanceof NoSuchFileException ? Code.NOT_FOUND : Code.IO_ERROR, words, e);
    }
  }

  static String quoted(Path path) {
    return Names.quoted("file:" + path);
  }

  /** A place for a new table, which must neither show nor come to delete what another has left. */
  static Path unusedFolder(Path parent, String name) {
    boolean free = !name.equals(StagedWrites.FOLDER) && !Files.exists(parent.resolve(name));
    return parent.resolve(free ? name : name + "-" + UUID.randomUUID());
  }

  static boolean isEmptyFolder(Path path) {
    String[] names = path.toFile().list();
    return names != null && names.length == 0;
  }

  static void deleteIfEmpty(Path folder) throws IOException {
    if (isEmptyFolder(folder)) {
      Files.delete(folder);
    }
  }

  /** For a folder that has just been made for {@code table}, whose database has the location. */
  static void own(Path folder, TableNamePB table, String database) throws IOException {
    Files.write(folder.resolve(OWNER), mark(folder, table, database));
  }

  static boolean isOwner(Path folder, TableNamePB table, String database) throws IOException {
    try (InputStream found = Files.newInputStream(folder.resolve(OWNER))) {
      byte[] mark = mark(folder, table, database);
      return Arrays.equals(mark, found.readNBytes(mark.length + 1));
    } catch (NoSuchFileException e) {
      return false;
    }
  }

  /**
   * A copy of a cluster has the same tables, but has its own files only under their database's
   * folder. So the mark in any other folder also names that one.
   */
  private static byte[] mark(Path folder, TableNamePB table, String database) throws IOException {
    boolean inside = ("file:" + folder.toRealPath()).startsWith(database + "/");
    return (Names.text(table) + (inside ? "" : " of " + database)).getBytes(UTF_8);
  }

  /** Keeps any other table's DROP from deleting what is at {@code path}. */
  static void disownFoldersAround(Path path) throws IOException {
    for (Path start : List.of(path, path.toFile().getCanonicalFile().toPath())) {
      for (Path folder = start; folder != null; folder = folder.getParent()) {
        if (Files.exists(folder.resolve(OWNER))) {
          Files.delete(folder.resolve(OWNER));
          sync(folder);
        }
      }
    }
  }

  static void delete(Path path) throws IOException {
    if (Files.exists(path)) {
      MoreFiles.deleteRecursively(path, RecursiveDeleteOption.ALLOW_INSECURE);
    }
  }

  /** Makes a file's bytes, or a folder's list of names, outlast a loss of power. */
  static void sync(Path path) throws IOException {
    try (FileChannel channel = FileChannel.open(path)) {
      channel.force(/* metaData= */ true);
    }
  }

  /**
   * Every name on the way to {@code path}. Hive and the coordinators make folders with their
   * parents, sync none, and do not say which were new. One that is not ours has no new name of
   * ours.
   */
  static void syncWayTo(Path path) throws IOException {
    Object device = Files.getAttribute(path, "unix:dev");
    for (Path folder = path.toRealPath().getParent();
        folder != null
            && Files.isWritable(folder)
            && Files.isReadable(folder)
            && Files.getAttribute(folder, "unix:dev").equals(device);
        folder = folder.getParent()) {
      sync(folder);
    }
  }
}
