package krpc.catalog;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.nio.channels.FileChannel;
import java.nio.channels.OverlappingFileLockException;
import java.nio.file.NoSuchFileException;
import java.time.Duration;
import java.util.Arrays;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import krpc.catalog.proto.TableNamePB;
import krpc.catalog.proto.UpdateCatalogRequestPB;
import krpc.common.Common.StatusPB.Code;
import org.apache.hadoop.fs.FileStatus;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.Path;

/**
 * The folders in which files wait to be committed. Each leaves by one rename, also to be deleted,
 * so a crash never leaves part of a write where it could be seen. Only one call may run at a time.
 */
final class StagedWrites {
  /** Whether a write's folder, which was moved for a new table, must be kept. */
  interface InUse {
    boolean test(TableNamePB table, String writeId) throws CatalogException;
  }

  private enum Writer {
    ALIVE,
    DEAD,
    UNKNOWN
  }

  static final String FOLDER = "_staging";

  /** A file that names the table for which a staged folder is being moved. */
  private static final String MOVE = ".move";

  /** A file that a coordinator locks before it makes the folder, and holds until that has gone. */
  private static final String LOCK = ".lock";

  private static final String DEAD = ".dead";
  private static final Duration LONGEST_IDLE = Duration.ofDays(1);

  /** Only the front end's ids are swept, as other programs also use folders named _staging. */
  private static final Pattern SWEPT = Pattern.compile("([0-9a-f]{32})(\\.(?:move|lock|dead))?");

  private static final Pattern TABLE = Pattern.compile("([a-z0-9_]+)\\.([a-z0-9_]+)");

  private final TableFiles files;

  StagedWrites(TableFiles files) {
    this.files = files;
  }

  /** Returns false if the write has no files. */
  boolean insert(String location, UpdateCatalogRequestPB write) throws CatalogException {
    return files.run(
        "commit files in",
        location,
        (fileSystem, path) -> {
          Path staged = staged(path, write.getWriteId());
          Path committed = new Path(path, "insert-" + write.getWriteId());
          if (!isMoved(fileSystem, staged, committed)) {
            if (countFiles(fileSystem, staged, write) == 0) {
              deleteStaged(fileSystem, staged);
              return false;
            }
            TableFiles.rename(fileSystem, staged, committed);
          }
          files.syncWayTo(committed.toString());
          return true;
        });
  }

  /** Returns the new table's folder, which is in its database's, {@code parent}. */
  String moveToNewTable(String parent, UpdateCatalogRequestPB write) throws CatalogException {
    String table = Names.text(write.getTable());
    return files.run(
        "commit files in",
        parent,
        (fileSystem, path) -> {
          Path staged = staged(path, write.getWriteId());
          Path folder = tableFolder(path, write.getTable(), write.getWriteId());
          if (!isMoved(fileSystem, staged, folder)) {
            countFiles(fileSystem, staged, write);
            files.own(
                staged.toString(), files.ownerName(write.getTable(), folder.toString(), parent));
            // If the writer has just given up and removed the folder, that has made an empty one.
            countFiles(fileSystem, staged, write);
            try (OutputStream note = fileSystem.create(staged.suffix(MOVE))) {
              note.write(table.getBytes(UTF_8));
            }
            TableFiles.rename(fileSystem, staged, folder);
          }
          files.syncWayTo(folder.toString());
          return folder.toString();
        });
  }

  /** For once the table exists. */
  void forgetMove(String parent, String writeId) throws CatalogException {
    files.run(
        "tidy",
        parent,
        (fileSystem, path) -> fileSystem.delete(staged(path, writeId + MOVE), false));
  }

  /** Deletes the files of a table that will not be made, whether or not they have moved. */
  void discard(String parent, TableNamePB table, String writeId) throws CatalogException {
    files.run(
        "tidy",
        parent,
        (fileSystem, path) -> {
          Path staged = staged(path, writeId);
          Path folder = tableFolder(path, table, writeId);
          if (!fileSystem.exists(staged)
              && fileSystem.exists(staged.suffix(MOVE))
              && TableFiles.isOwner(
                  fileSystem, folder, files.ownerName(table, folder.toString(), parent))) {
            TableFiles.rename(fileSystem, folder, staged);
          }
          deleteStaged(fileSystem, staged);
          return null;
        });
    forgetMove(parent, writeId);
  }

  /** Deletes what writes that died have left under {@code location}. */
  void sweep(String location, InUse inUse) throws CatalogException {
    long limit = System.currentTimeMillis() - LONGEST_IDLE.toMillis();
    files.run(
        "remove dead writes from",
        location,
        (fileSystem, path) -> {
          if (!fileSystem.exists(new Path(path, FOLDER))) {
            return null;
          }
          for (FileStatus entry : fileSystem.listStatus(new Path(path, FOLDER))) {
            Matcher name = SWEPT.matcher(entry.getPath().getName());
            if (!name.matches()) {
              continue;
            }
            Path staged = staged(path, name.group(1));
            Writer writer = writerOf(fileSystem, staged);
            // A lock file with no folder may be about to be locked.
            boolean orphan = writer == Writer.DEAD && !LOCK.equals(name.group(2));
            if (writer == Writer.ALIVE || !(orphan || isIdle(fileSystem, entry, limit))) {
              continue;
            }
            if (MOVE.equals(name.group(2))) {
              undoMove(fileSystem, location, name.group(1), inUse);
            }
            deleteStaged(fileSystem, staged);
            fileSystem.delete(staged.suffix(LOCK), false);
          }
          return null;
        });
  }

  void deleteIfUnused(String location) throws CatalogException {
    files.deleteIfEmpty(new Path(location, FOLDER).toString());
  }

  private void undoMove(FileSystem fileSystem, String parent, String writeId, InUse inUse)
      throws IOException, CatalogException {
    Matcher note;
    try (InputStream in = fileSystem.open(staged(new Path(parent), writeId + MOVE))) {
      note = TABLE.matcher(new String(in.readNBytes(2 * Names.MAX_LENGTH + 1), UTF_8));
    }
    if (note.matches()) {
      TableNamePB table = Names.table(note.group(1), note.group(2));
      if (!inUse.test(table, writeId)) {
        discard(parent, table, writeId);
      }
    }
    forgetMove(parent, writeId);
  }

  private static Writer writerOf(FileSystem fileSystem, Path staged) throws IOException {
    if (!TableFiles.isLocal(fileSystem)) {
      return Writer.UNKNOWN;
    }
    try (FileChannel lock = FileChannel.open(TableFiles.localFile(staged.suffix(LOCK)).toPath())) {
      return lock.tryLock(0, 1, /* shared= */ true) == null ? Writer.ALIVE : Writer.DEAD;
    } catch (OverlappingFileLockException e) {
      return Writer.ALIVE;
    } catch (NoSuchFileException e) {
      return Writer.UNKNOWN;
    }
  }

  private static boolean isIdle(FileSystem fileSystem, FileStatus entry, long limit)
      throws IOException {
    return entry.getModificationTime() < limit
        && fileSystem.exists(entry.getPath())
        && Arrays.stream(fileSystem.listStatus(entry.getPath()))
            .allMatch(child -> child.getModificationTime() < limit);
  }

  private static void deleteStaged(FileSystem fileSystem, Path staged) throws IOException {
    Path dead = staged.suffix(DEAD);
    if (fileSystem.exists(dead)) {
      TableFiles.delete(fileSystem, dead);
    }
    if (fileSystem.exists(staged)) {
      TableFiles.rename(fileSystem, staged, dead);
      TableFiles.delete(fileSystem, dead);
    }
  }

  private static boolean isMoved(FileSystem fileSystem, Path staged, Path target)
      throws IOException, CatalogException {
    boolean moved = fileSystem.exists(target);
    if (moved && fileSystem.exists(staged)) {
      throw new CatalogException(
          Code.ALREADY_PRESENT, "the write id " + staged.getName() + " has been used before");
    }
    return moved;
  }

  private static long countFiles(FileSystem fileSystem, Path staged, UpdateCatalogRequestPB write)
      throws IOException, CatalogException {
    String quoted = Names.quoted(staged.toString());
    if (!fileSystem.exists(staged)) {
      if (write.hasFileCount() && write.getFileCount() == 0) {
        return 0;
      }
      throw CatalogException.notFound("there is no folder " + quoted + " to commit");
    }
    long count =
        Arrays.stream(fileSystem.listStatus(staged))
            .filter(file -> !FileListing.isHidden(file.getPath().getName()))
            .count();
    if (write.hasFileCount() && count != write.getFileCount()) {
      throw new CatalogException(
          Code.ILLEGAL_STATE,
          "%s files were written, but the catalog sees %s in %s: do all daemons share that folder?"
              .formatted(write.getFileCount(), count, quoted));
    }
    return count;
  }

  private static Path staged(Path location, String name) {
    return new Path(location, FOLDER + "/" + name);
  }

  /** No other table can have it, so finding it shows that the write has moved. */
  private static Path tableFolder(Path parent, TableNamePB table, String writeId) {
    return new Path(parent, table.getTable() + "-" + writeId);
  }
}
