// Field changes, line by line.

const CONTEXT_LINES = 2;
// Beyond this many pairs of lines, the middle of a text is shown as replaced whole.
const MOST_COMPARISONS = 1_000_000;

// How many items two sequences share at their start, and how many more at their end.
function commonEnds(old, now) {
  const most = Math.min(old.length, now.length);
  let [start, end] = [0, 0];
  while (start < most && old[start] === now[start]) start++;
  while (start + end < most && old.at(-1 - end) === now.at(-1 - end)) end++;
  return [start, end];
}

// [tag, line] pairs, by the longest common subsequence.
function alignedLines(old, now) {
  const tagged = (tag, lines) => lines.map((line) => [tag, line]);
  const [start, end] = commonEnds(old, now);
  const [a, b] = [old, now].map((lines) => lines.slice(start, lines.length - end));
  const middle = [];
  let [i, j] = [0, 0];
  if (a.length * b.length <= MOST_COMPARISONS) {
    const shared = Array.from({ length: a.length + 1 }, () => new Uint16Array(b.length + 1));
    for (let x = a.length - 1; x >= 0; x--) {
      for (let y = b.length - 1; y >= 0; y--) {
        shared[x][y] = a[x] === b[y] ? shared[x + 1][y + 1] + 1 : Math.max(shared[x + 1][y], shared[x][y + 1]);
      }
    }
    while (i < a.length && j < b.length) {
      const tag = a[i] === b[j] ? "span" : shared[i + 1][j] >= shared[i][j + 1] ? "del" : "ins";
      middle.push([tag, tag === "ins" ? b[j] : a[i]]);
      if (tag !== "ins") i++;
      if (tag !== "del") j++;
    }
  }
  const rest = [...tagged("del", a.slice(i)), ...tagged("ins", b.slice(j))];
  return [...tagged("span", old.slice(0, start)), ...middle, ...rest, ...tagged("span", old.slice(old.length - end))];
}

function withoutFarContext(lines) {
  const isNear = (index) =>
    lines.slice(Math.max(0, index - CONTEXT_LINES), index + CONTEXT_LINES + 1).some(([tag]) => tag !== "span");
  return lines.flatMap((line, index) => (isNear(index) ? [line] : index === 0 || isNear(index - 1) ? [["span", "⋯"]] : []));
}

// Two values of one line each, with the words that differ marked.
function markedPair(old, now) {
  const words = [old, now].map((line) => line.match(/[\p{L}\p{N}]+|./gsu) ?? []);
  const [start, end] = commonEnds(...words);
  return words.map((line, side) => {
    const part = (from, to) => line.slice(from, to).join("");
    const differing = element("mark", "", part(start, line.length - end));
    return element(side ? "ins" : "del", "", part(0, start), differing, part(line.length - end));
  });
}

// A long path wraps at its dots.
const pathOf = ({ path, reordered, manager }) => [
  path.split(/(?=\.)/).map((part) => [element("wbr"), part]),
  element("span", "faint", reordered && " (reordered)", manager && ` (by ${manager})`),
];

// In a tree, short values share a line with their path.
function briefChangeElement(change) {
  const [old, now] = [change.from, change.to].map(shown);
  if ([old, now].some((text) => text?.length > 60 || text?.includes("\n"))) return changeElement(change);
  const side = (tag, text) => (text === undefined ? element("span", "faint", "(none)") : element(tag, "", text));
  return element("div", "brief", pathOf(change), ": ", element("span", "values", side("del", old), " → ", side("ins", now)));
}

function changeElement(change) {
  const [old, now] = [change.from, change.to].map((value) => shown(value)?.split("\n") ?? []);
  const line = ([tag, text]) => (tag === "span" ? element(tag, "faint", `  ${text}`) : element(tag, "", text));
  const lines =
    old.length === 1 && now.length === 1
      ? markedPair(old[0], now[0])
      : instalments(withoutFarContext(alignedLines(old, now)), 24, line);
  return element("div", "change", element("div", "path", pathOf(change)), lines);
}
