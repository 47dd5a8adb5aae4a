package krpc.optimizer;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertTrue;

import com.github.benmanes.caffeine.cache.Cache;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Random;
import krpc.catalog.proto.ColumnPB;
import krpc.catalog.proto.DataFilePB;
import krpc.catalog.proto.ScanRangePB;
import krpc.catalog.proto.TablePB;
import krpc.optimizer.ParquetFile.Chunk;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class TableStatisticsTest {
  private static final int LARGE = (int) TableStatistics.MIN_RANGE_BYTES;
  private static final Chunk DIGITS = Chunk.between(0, 9);
  private static final TablePB TABLE =
      TablePB.newBuilder()
          .setFormat(TablePB.Format.PARQUET)
          .addColumns(ColumnPB.newBuilder().setName("x"))
          .build();

  @TempDir Path folder;
  private final Cache<DataFilePB, Footer> cache = Footers.newCache();
  private final ParquetFile file = new ParquetFile(List.of("X"));

  private TableStatistics read(DataFilePB... files) {
    return new TableStatistics(TABLE, List.of(files), new Footers(cache));
  }

  private TableStatistics read() throws IOException {
    return read(file.write(folder.resolve("a file")));
  }

  private static List<String> bounds(TableStatistics table) {
    return table.ranges().stream()
        .map(r -> r.getFirstRow() + "-" + (r.hasEndRow() ? r.getEndRow() : ""))
        .toList();
  }

  @Test
  void rangesFollowRowGroupsMergeSmallOnesAndLeaveTheLastOpen() throws IOException {
    file.rowGroup(10, LARGE, DIGITS).rowGroup(1, 9, DIGITS).rowGroup(20, LARGE, DIGITS);
    file.rowGroup(0, 9, DIGITS).rowGroup(5, 9, DIGITS);
    TableStatistics table = read();
    assertEquals(List.of("0-10", "10-31", "31-"), bounds(table));
    assertEquals(folder + "/a file", table.ranges().get(0).getPath());
    assertEquals(LARGE + 18, table.ranges().get(1).getBytes());
    assertEquals(36, table.rows());
  }

  @Test
  void fileThatClaimsNoRowsIsStillScanned() throws IOException {
    assertEquals(List.of("0-"), bounds(read()));
  }

  @Test
  void boundsAndNullsSpanRowGroups() throws IOException {
    file.rowGroup(1000, 9, new Chunk(5, 20, 100, 0)).rowGroup(1000, 9, new Chunk(-4, 7, 400, 0));
    ColumnStatistics column = read().column(0);
    assertEquals(
        List.of(-4.0, 20.0, 25.0, 0.25),
        List.of(column.min(), column.max(), column.domain(), column.nullFraction()));
  }

  @Test
  void decimalsAreScaled() throws IOException {
    file.column(0).setScale(2);
    file.rowGroup(1000, 9, Chunk.between(50, 250));
    assertEquals(2.5, read().column(0).max());
  }

  @Test
  void dictionariesOfSortedValuesAddUp() throws IOException {
    for (long group = 0; group < 10; group++) {
      file.rowGroup(4000, 99, new Chunk(group * 5000, group * 5000 + 4999, 0, 1000));
    }
    assertEquals(10_000, read().column(0).domain(), 100);
  }

  @Test
  void dictionariesOfShuffledValuesOverlap() throws IOException {
    // 1,000 draws from 1,000 values give about 632 of them.
    for (int group = 0; group < 10; group++) {
      file.rowGroup(1000, 99, new Chunk(0, 1_000_000, 0, 632));
    }
    assertEquals(1000, read().column(0).domain(), 20);
  }

  @Test
  void unreadableFilesAreWholeRangesAndCountByTheirSize() throws IOException {
    DataFilePB good = file.rowGroup(100, 999, DIGITS).write(folder.resolve("good"));
    DataFilePB absent = good.toBuilder().setPath("file:" + folder + "/absent").build();
    DataFilePB text =
        good.toBuilder()
            .setPath("file:" + Files.writeString(folder.resolve("text"), "PAR"))
            .build();
    TableStatistics table =
        read(good, absent, text, good.toBuilder().setPath("file:" + folder).build());
    assertEquals(List.of("0-", "0-", "0-", "0-"), bounds(table));
    assertEquals(400, table.rows(), 0.1);
  }

  @Test
  void csvFilesAreNotOpened() throws IOException {
    file.rowGroup(1, LARGE, DIGITS).rowGroup(1, LARGE, DIGITS);
    TablePB csv = TABLE.toBuilder().setFormat(TablePB.Format.CSV).build();
    TableStatistics table =
        new TableStatistics(csv, List.of(file.write(folder.resolve("f"))), new Footers(cache));
    assertEquals(List.of("0-"), bounds(table));
    assertTrue(table.rows() > 100_000);
  }

  @Test
  void footerIsKeptUntilItsFileChanges() throws IOException {
    DataFilePB first = file.rowGroup(10, 9, DIGITS).write(folder.resolve("f"));
    assertEquals(10, read(first).rows());
    file.rowGroup(5, 9, DIGITS).write(folder.resolve("f"));
    assertEquals(10, read(first).rows());
    assertEquals(15, read(first.toBuilder().setModifiedMs(1).build()).rows());
  }

  @Test
  void manyFilesAreSampledAndOneQueryReadsOnlyItsShare() throws IOException {
    DataFilePB one = file.rowGroup(10, 9, DIGITS).write(folder.resolve("f"));
    List<DataFilePB> files = new ArrayList<>();
    for (int i = 0; i < 100_000; i++) {
      files.add(one.toBuilder().setModifiedMs(i).build());
    }
    Footers query = new Footers(cache);
    TableStatistics table = new TableStatistics(TABLE, files, query);
    assertEquals(TableStatistics.MAX_SAMPLED_FILES, cache.estimatedSize());
    assertEquals(1_000_000, table.rows(), 1);
    assertEquals(100_000, table.ranges().size());
    files.forEach(query::get);
    assertEquals(Footers.MAX_READS, cache.estimatedSize());
  }

  @Test
  void footersThatWouldExhaustTheHeapOrTheStackAreUnreadable() throws IOException {
    byte[] hugeList = {0x29, (byte) 0xfc, -2, -1, -1, -1, 0x07};
    byte[] deepStructs = new byte[1 << 20];
    Arrays.fill(deepStructs, (byte) 0xfc);
    byte[] tooLong = Arrays.copyOf(file.footer(), FooterReader.MAX_FOOTER_BYTES + 1);
    for (byte[] footer : List.of(hugeList, deepStructs, tooLong)) {
      file.write(folder.resolve("f"), footer);
      assertFalse(new FooterReader().read(folder + "/f").isPresent());
    }
  }

  @Test
  void damagedFootersStillGiveRangesThatCoverTheFile() throws IOException {
    file.rowGroup(10, LARGE, new Chunk(0, 9, 1, 5)).rowGroup(20, 99, DIGITS);
    Random random = new Random(1);
    for (int round = 0; round < 200; round++) {
      byte[] footer = file.footer();
      footer[random.nextInt(footer.length)] = (byte) random.nextInt();
      cache.invalidateAll();
      TableStatistics table = read(file.write(folder.resolve("f"), footer));
      assertTrue(table.rows() >= 1 && table.column(0).domain() >= 1, "round " + round);
      long next = 0;
      for (ScanRangePB range : table.ranges()) {
        assertEquals(next, range.getFirstRow(), "round " + round);
        next = range.hasEndRow() ? range.getEndRow() : -1;
      }
      assertEquals(-1, next, "round " + round);
    }
  }
}
