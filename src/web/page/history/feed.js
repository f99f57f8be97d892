// The rows of one question to `history`. The newest events are read first, so the first rows come as fast from a long
// history as from a short one. After that, news is read by itself at once, and everything again at leisure.

import { generation, page, refusalOf } from "/page/answers.js";
import { keyOf } from "/page/names.js";

/** @import { Parameters, Refusal, Row, Rows } from "/page/types.js" */

export const ROWS_PER_PAGE = 50;
/** In events: the first reading, and the furthest that it goes unasked. */
const FIRST_DEPTH = 1000;
const USUAL_DEPTH = 256_000;
const SHORTEST_PAUSE = 400;

export class Feed {
  /** Newest first. @type {Row[]} */
  rows = [];
  /** The last whole reading. @type {Rows | undefined} */
  reading;
  /** @type {Refusal | undefined} */
  error;
  isReading = false;
  /** @type {Parameters} */
  #question;
  #wanted = 0;
  /** How many rows have come while the top of the list was out of view. */
  #unseen = 0;
  #depth = FIRST_DEPTH;
  #deepest = USUAL_DEPTH;
  #notBefore = 0;
  #read = { all: -1, news: -1 };
  #isReadingNews = false;

  /** @param {Parameters} question */
  constructor(question) {
    this.#question = { ...question, fights: true };
  }

  /** To be called whenever the rows are shown. @param {number} wanted how many */
  keepCurrent(wanted) {
    if (scrollY === 0) this.#unseen = 0;
    const wantsMore = wanted > this.#wanted;
    const isDue = this.#read.all !== generation && performance.now() >= this.#notBefore;
    const isOpenEnded = !this.#question.at && !this.#question.until;
    if (isOpenEnded && this.reading && !this.#isReadingNews && this.#read.news !== generation) this.#readNews();
    else if (!this.isReading && (wantsMore || (isDue && !this.#isReadingNews))) this.#readAll(wanted);
  }

  lookFurther() {
    this.#deepest = 4 * Math.max(this.#depth, this.#deepest);
    this.#readAgain();
  }

  #readAgain() {
    this.#wanted = 0;
    page.redraw();
  }

  /** @param {Parameters} range */
  async #ask(range) {
    return /** @type {Rows} */ (await page.source.get("history", { ...this.#question, ...range }));
  }

  /** @param {number} wanted */
  async #readAll(wanted) {
    this.isReading = true;
    this.#wanted = wanted;
    this.#read = { all: generation, news: generation };
    const started = performance.now();
    try {
      const reading = await this.#ask({ depth: this.#depth, limit: wanted + this.#unseen });
      this.#adopt(reading);
      const isShort = reading.rows.length < wanted || reading.rows.some((row) => row.partial);
      if (reading.read_since && isShort && this.#depth < this.#deepest) {
        const isFirst = this.#depth === FIRST_DEPTH && reading.rows.length > 0;
        this.#depth *= 4;
        // The chart is waiting for the same journal.
        setTimeout(() => this.#readAgain(), isFirst ? SHORTEST_PAUSE : 0);
      }
    } catch (thrown) {
      const error = refusalOf(thrown);
      if (error.reason !== "unreachable" || !this.reading) this.error = error;
    }
    const rest = Math.max(SHORTEST_PAUSE, 2 * (performance.now() - started));
    this.#notBefore = performance.now() + rest;
    this.isReading = false;
    page.redraw();
    setTimeout(() => this.#read.all !== generation && page.redraw(), rest + 1);
  }

  /** @param {Rows} reading */
  #adopt(reading) {
    const rows = reading.rows.toReversed();
    const keys = new Set(rows.map((row) => row.key));
    const others = this.rows.filter((row) => !keys.has(row.key));
    const newer = others.filter((row) => row.event > reading.last);
    // News pushes old rows out of what is read, and somebody may be reading those.
    const isCut = scrollY > 0 && (reading.more || reading.read_since);
    const older = isCut ? others.filter((row) => row.event < (rows.at(-1)?.event ?? reading.last)) : [];
    this.rows = [...newer, ...rows, ...older];
    this.reading = reading;
    this.error = undefined;
  }

  async #readNews() {
    this.#isReadingNews = true;
    this.#read.news = generation;
    const started = performance.now();
    const since = (this.reading?.last ?? 0) + 1;
    const news = await this.#ask({ since, depth: FIRST_DEPTH, limit: ROWS_PER_PAGE }).catch(() => undefined);
    // Only a whole reading can count a change into a row that began earlier.
    const fights = new Set(this.rows.map((row) => row.fight && row.resource && keyOf(row.resource)));
    const isNew = (/** @type {Row} */ row) =>
      !row.partial && row.event > (this.reading?.last ?? 0) && !(row.resource && fights.has(keyOf(row.resource)));
    const rows = (news?.rows ?? []).filter(isNew).toReversed();
    const keys = new Set(rows.map((row) => row.key));
    const kept = this.rows.filter((row) => !keys.has(row.key));
    this.#unseen += rows.length + kept.length - this.rows.length;
    this.rows = [...rows, ...kept].sort((one, other) => other.event - one.event);
    page.redraw();
    setTimeout(
      () => {
        this.#isReadingNews = false;
        page.redraw();
      },
      2 * (performance.now() - started),
    );
  }
}
