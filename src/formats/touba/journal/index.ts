// What the rest of the product may use of Touba's journal.
export { archiveAdvice } from "./archive-advice.js";
export { JournalTrouble } from "./journal-trouble.js";
export { Journal } from "./journal.js";
