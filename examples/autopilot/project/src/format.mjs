/** The seconds in each unit, largest first. */
export const UNITS = new Map([["h", 3600], ["m", 60], ["s", 1]]);

/**
 * @param {number} seconds
 * @returns {string} such as `1h30m`
 */
export function format(seconds) {
  let [text, rest] = ["", seconds];
  for (const [unit, size] of UNITS) {
    if (rest >= size) text += `${Math.floor(rest / size)}${unit}`;
    rest %= size;
  }
  return text || "0s";
}
