// Tells a random key from a long name, such as `ConvertHtml5ToPdfAndUploadToS3V2`, by whether it can be read.
const LONG_WORD = /^[A-Za-z0-9+/]{40}$|[A-Za-z0-9]{32,}/g;
const PART = /[A-Z]?[a-z]+/g;
/** Parts of names that are too short, or have too few vowels, to pass for words by their shape. */
const SHORT_PARTS = /^(?:to|of|in|on|by|id|as|is|at|or|up|db|pdf|html|xml|csv|https?|sql|sms|crm|jwt|json|xlsx|qwen)$/;
/** Letters that words seldom put side by side. */
const UNREADABLE =
  /q(?!u)|[^aeiouynbdr][jvz]|[jvz][^aeiouy]|[^aeiouy]x|^x|[^aeiouy]{5}|[aeiouy]{4}|^[^aeiouys][^aeiouyhlrw]/;
/** A lower share would let more random keys through. This one adds about 2 in 1,000 of those with 32 characters. */
const SHARE_IN_WORDS = 0.45;

function isWord(part: string): boolean {
  const word = part.toLowerCase();
  return SHORT_PARTS.test(word) || (word.length >= 3 && /[aeiouy]/.test(word) && !UNREADABLE.test(word));
}

const lettersInWords = (text: string): number => (text.match(PART) ?? []).filter(isWord).join("").length;

/** Several words and nothing else, but for a version at the end. */
export function readsAsName(text: string): boolean {
  const letters = text.replace(/[-_]?v\d+$/i, "").replace(/[-_]/g, " ");
  return (letters.match(PART) ?? []).length > 1 && lettersInWords(letters) === letters.replaceAll(" ", "").length;
}

/** Random keys mix both cases with digits, whereas hashes have one case. Names have runs of small letters, or words. */
function isRandom(word: string): boolean {
  if (!/[a-z]/.test(word) || !/[A-Z]/.test(word) || !/\d/.test(word)) return false;
  const hasNameLikeRuns = word.replace(/[a-z]{3,}/g, "").length <= 0.55 * word.length && !/[a-z]{16}/.test(word);
  return !hasNameLikeRuns && lettersInWords(word) < SHARE_IN_WORDS * word.length;
}

export const hasRandomWord = (text: string): boolean => (text.match(LONG_WORD) ?? []).some(isRandom);
