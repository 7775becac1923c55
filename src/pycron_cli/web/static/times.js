// Times and lengths as people read them, in the reader's zone and by the server's clock.

export const browserZone = Intl.DateTimeFormat().resolvedOptions().timeZone ?? "UTC";
const UNITS = [["d", 86400], ["h", 3600], ["m", 60], ["s", 1]];
const formats = new Map();
let skew = 0;

export const zone = () => localStorage.getItem("zone") ?? browserZone;
export const now = () => Date.now() / 1000 + skew;

export function setServerTime(instant) {
  const difference = instant - Date.now() / 1000;
  skew = Math.abs(difference) > 15 ? difference : 0; // less may be only the age of the answer
}

function parts(instant) {
  const timeZone = zone();
  if (!formats.has(timeZone)) {
    formats.set(timeZone, new Intl.DateTimeFormat("en-GB", {
      timeZone, timeZoneName: "short", hourCycle: "h23", weekday: "short", year: "numeric",
      month: "short", day: "numeric", hour: "2-digit", minute: "2-digit", second: "2-digit",
    }));
  }
  const found = formats.get(timeZone).formatToParts(Math.round(instant * 1000));
  return Object.fromEntries(found.map(({ type, value }) => [type, value]));
}

/** The pieces of a time, and `seconds` since midnight on the wall. */
export function wall(instant) {
  const { weekday, day, month, year, hour, minute, second, timeZoneName } = parts(instant);
  return {
    date: `${weekday} ${day} ${month}`,
    year,
    minutes: `${hour}:${minute}`,
    clock: `${hour}:${minute}:${second}`,
    zone: timeZoneName,
    seconds: hour * 3600 + minute * 60 + Number(second),
  };
}

export function moment(instant) {
  const { date, year, clock, zone } = wall(instant);
  return `${date}${Math.abs(instant - now()) > 180 * 86400 ? ` ${year}` : ""} ${clock} ${zone}`;
}

export function length(seconds) {
  if (seconds < 0.00995) return `${+(seconds * 1000).toFixed(1)}ms`;
  if (seconds < 0.9995) return `${Math.round(seconds * 1000)}ms`;
  if (seconds < 9.95) return `${+seconds.toFixed(1)}s`;
  const whole = Math.round(seconds);
  const index = UNITS.findIndex(([, size]) => whole >= size);
  const [[unit, size], minor] = UNITS.slice(index);
  const rest = minor ? Math.floor((whole % size) / minor[1]) : 0;
  return `${Math.floor(whole / size)}${unit}${rest ? ` ${rest}${minor[0]}` : ""}`;
}

export function relative(instant) {
  const words = length(Math.max(Math.round(Math.abs(instant - now())), 1));
  return instant >= now() ? `in ${words}` : `${words} ago`;
}
