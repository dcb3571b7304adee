// What the rest of the product may use of Touba's journal, and of the references that point into it.
export { Assembler } from "../references/assembler.js";
export { likelyJournals } from "../references/reference-reader.js";
export { archiveAdvice } from "./archive-advice.js";
export { type JournalOptions, JournalSource } from "./journal-source.js";
export { JournalTrouble } from "./journal-trouble.js";
export { Journal } from "./journal.js";
export { listSegments } from "./listed-segments.js";
export { prepareSegments, type SegmentsJob, SegmentsRunner } from "./segment-jobs.js";
export { beginsAsDatabase, isDatabase } from "./sniff.js";
