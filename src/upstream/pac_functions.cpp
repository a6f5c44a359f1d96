#include "pac_script.hpp"

namespace cordon::upstream {

// Helpers stay inside the closure, where a script's own globals can't collide with them.
std::string_view pac_functions() {
  return R"js((function (global) {
  var DAYS = ["SUN", "MON", "TUE", "WED", "THU", "FRI", "SAT"];
  var MONTHS = ["JAN", "FEB", "MAR", "APR", "MAY", "JUN", "JUL", "AUG", "SEP", "OCT", "NOV", "DEC"];

  function isAddress(text) { return /^\d{1,3}(\.\d{1,3}){3}$/.test(text); }

  function toNumber(address) {
    return String(address).split(".").reduce(function (sum, part) {
      return sum * 256 + Number(part);
    }, 0);
  }

  // A range whose end comes before its start wraps around, as FRI to MON does.
  function within(first, value, last) {
    return first <= last ? first <= value && value <= last : value >= first || value <= last;
  }

  // The arguments without a final "GMT", and the time in the zone that they ask for.
  function timed(list) {
    var values = Array.prototype.map.call(list, function (value) {
      return String(value).toUpperCase();
    });
    var zone = values[values.length - 1] === "GMT" && values.pop() ? "getUTC" : "get";
    var date = new Date();
    return {values: values, now: function (field) { return date[zone + field](); }};
  }

  global.alert = function () {};
  global.console = {};
  ["debug", "error", "info", "log", "trace", "warn"].forEach(function (name) {
    global.console[name] = global.alert;
  });
  global.convert_addr = function (address) { return toNumber(address) | 0; };
  global.isPlainHostName = function (host) { return !/[.:]/.test(host); };
  global.dnsDomainLevels = function (host) { return host.split(".").length - 1; };
  global.isResolvable = function (host) { return global.dnsResolve(host) !== null; };

  global.dnsDomainIs = function (host, domain) {
    return host.toLowerCase().endsWith(domain.toLowerCase());
  };

  global.localHostOrDomainIs = function (host, full) {
    return (full.toLowerCase() + ".").startsWith(host.toLowerCase() + ".");
  };

  global.isInNet = function (host, network, mask) {
    var address = isAddress(host) ? host : host && global.dnsResolve(host);
    return isAddress(address) && isAddress(network) && isAddress(mask) &&
           ((toNumber(address) ^ toNumber(network)) & toNumber(mask)) === 0;
  };

  // Browsers translate these three characters and leave the rest to RegExp. Scripts rely on it.
  global.shExpMatch = function (text, pattern) {
    var source = pattern.replace(/\./g, "\\.").replace(/\*/g, ".*").replace(/\?/g, ".");
    return new RegExp("^" + source + "$").test(text);
  };

  global.weekdayRange = function () {
    var time = timed(arguments);
    var first = DAYS.indexOf(time.values[0]);
    var last = DAYS.indexOf(time.values[time.values.length - 1]);
    return first >= 0 && last >= 0 && within(first, time.now("Day"), last);
  };

  global.dateRange = function () {
    var time = timed(arguments);
    var weights = {Date: 1, Month: 32, FullYear: 512};
    function fieldOf(value) {
      return MONTHS.indexOf(value) >= 0 ? "Month" : value > 31 ? "FullYear" : "Date";
    }
    function written(value) { return fieldOf(value) === "Month" ? MONTHS.indexOf(value) : +value; }
    function current(value) { return time.now(fieldOf(value)); }
    function ordinal(values, read) {
      return values.reduce(function (sum, value) {
        return sum + read(value) * weights[fieldOf(value)];
      }, 0);
    }
    // A second date starts where the first one's leading field comes again.
    var split = time.values.map(fieldOf).indexOf(fieldOf(time.values[0]), 1);
    var first = split < 0 ? time.values : time.values.slice(0, split);
    var last = split < 0 ? time.values : time.values.slice(split);
    return first.length > 0 &&
           within(ordinal(first, written), ordinal(first, current), ordinal(last, written));
  };

  global.timeRange = function () {
    var time = timed(arguments);
    var size = Math.ceil(time.values.length / 2);
    function ordinal(values) {
      return values.reduce(function (sum, value) { return sum * 60 + Number(value); }, 0);
    }
    var now = ["Hours", "Minutes", "Seconds"].slice(0, size).map(time.now);
    return size > 0 && within(ordinal(time.values.slice(0, size)), ordinal(now),
                              ordinal(time.values.slice(-size)));
  };
})(this);)js";
}

}  // namespace cordon::upstream
