"use strict";

// Return the 95% Wilson score interval, with a finite population correction.
function computeWilsonInterval(correctCount, reviewedCount, total) {
  const precision = correctCount / reviewedCount;
  if (reviewedCount >= total) return [precision, precision];
  const zSquaredOverN = (1.96 ** 2 * (total - reviewedCount)) / (total - 1) / reviewedCount;
  const halfWidth = Math.sqrt(zSquaredOverN * precision * (1 - precision) + zSquaredOverN ** 2 / 4);
  return [-halfWidth, halfWidth].map((offset) => (precision + zSquaredOverN / 2 + offset) / (1 + zSquaredOverN));
}

// Only a contiguous prefix of the sample is unbiased, because the user selected the other reviewed
// changes. For the same reason, an incomplete prefix must end with a decision from the sample tab.
function countRandomPrefix(sampleRecords) {
  const gapIndex = sampleRecords.findIndex((record) => !record?.decision);
  if (gapIndex < 0) return sampleRecords.length;
  return sampleRecords.slice(0, gapIndex).findLastIndex((record) => record.in_sample) + 1;
}

// `sampleRecords` has the record, or undefined, of each change of the sample in order.
function describeEstimate(sampleRecords, total) {
  const reviewedCount = countRandomPrefix(sampleRecords);
  const pendingCount = sampleRecords.slice(reviewedCount).filter((record) => record?.decision && record.in_sample).length;
  const gapNumber = sampleRecords.findIndex((record) => !record?.decision) + 1;
  const note = pendingCount ? ` Judge number ${gapNumber}: until then, ${formatCount(pendingCount, "later decision")} cannot be counted.` : "";
  if (!reviewedCount) return `Judge some to find out. Fifty give a first idea.${note}`;
  const acceptedCount = sampleRecords.slice(0, reviewedCount).filter((record) => record.decision === "accept").length;
  const formatPercent = (fraction) => `${Math.round(100 * Math.abs(fraction))}%`;
  const [low, high] = computeWilsonInterval(acceptedCount, reviewedCount, total).map(formatPercent);
  return `${acceptedCount} of the ${reviewedCount} that you judged are right. Of all ${formatCount(total, "change")}, `
    + `about ${formatPercent(acceptedCount / reviewedCount)} are right (95% interval: ${low} to ${high}).${note}`;
}
