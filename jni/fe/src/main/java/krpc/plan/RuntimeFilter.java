package krpc.plan;

import java.util.List;
import krpc.catalog.proto.RuntimeFilterPB.Kind;

/** A summary of one column of a build step, and the scans that apply it. */
record RuntimeFilter(Kind kind, Step build, int column, double values, List<Target> targets) {
  record Target(Step scan, int column) {}
}
