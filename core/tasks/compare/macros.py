"""Defines the SQL functions of the scratch database, the temporary DuckDB in which a comparison runs.

Their names begin with `dl_`, for Dawnline, so that they do not hide a function that a user's SQL calls.

A *numeral* is a number as text in its one plain form: no exponent, no plus sign, no leading or trailing
zeros; or `nan`, `inf` or `-inf`. Numerals have any size, so no digit is lost on the way to one.
"""

_DECIMAL = r"-?(0|[1-9][0-9]*)(\.[0-9]+)?"  # -1.50
_NUMBER = r"[-+]?([0-9]+\.?[0-9]*|\.[0-9]+)(e[-+]?[0-9]{1,3})?"  # also +01, .5 and 1e3
_NAN_OR_INFINITY = r"[-+]?(nan|inf|infinity)"
# For the text x = '-12.5e3', these three give '12', '5' and 3.
_WHOLE = r"regexp_extract(x, '^[-+]?([0-9]*)', 1)"
_FRACTION = r"regexp_extract(x, '\.([0-9]*)', 1)"
_EXPONENT = r"coalesce(try_cast(regexp_extract(x, '[eE](.*)', 1) as integer), 0)"

_NUMBER_MACROS = rf"""
-- Drops the zeros at the end of a number's fraction: 1.50 becomes 1.5, and 2.0 becomes 2.
create macro dl_trimmed(x) as case when contains(x, '.') then rtrim(rtrim(x, '0'), '.') else x end;
-- Tells whether a text is a plain decimal, such as -1.50.
create macro dl_is_decimal(x) as regexp_full_match(x, '{_DECIMAL}');
-- Tells whether a text is a number in any spelling, such as +1e3 or NaN.
create macro dl_is_number(x) as regexp_full_match(x, '{_NUMBER}|{_NAN_OR_INFINITY}', 'i');

-- Builds a numeral by putting the decimal point after `point` digits: ('-', '15', 3) gives -150.
create macro dl_place_point(sign, digits, point) as case when trim(digits, '0') = '' then '0' else sign
    || coalesce(nullif(ltrim(rpad(digits, greatest(point, 0), '0'), '0'), ''), '0')
    || dl_trimmed('.' || repeat('0', -point) || substr(digits, greatest(point, 0) + 1)) end;

-- Turns a number's text into a numeral: +1.50e2 becomes 150. Any other text stays as it is.
create macro dl_numeral(x) as case
    when dl_is_decimal(x) then case when dl_trimmed(x) = '-0' then '0' else dl_trimmed(x) end
    when regexp_full_match(x, '{_NUMBER}', 'i') then dl_place_point(
        if(starts_with(x, '-'), '-', ''), {_WHOLE} || {_FRACTION}, length({_WHOLE})::integer + {_EXPONENT})
    when regexp_full_match(x, '{_NAN_OR_INFINITY}', 'i') then replace(x::double::varchar, '-nan', 'nan')
    else x end;

-- Turns a float into a numeral. It is its shortest decimal, but a whole number within 64 bits is exact.
create macro dl_float_numeral(x) as case
    when x = trunc(x) and abs(x) < 1.8446744073709552e19 then x::hugeint::varchar
    else dl_numeral(x::varchar) end;

-- Gives DuckDB's own text for a float, unless that drops digits of a whole number.
create macro dl_float_text(x) as
    if(dl_numeral(x::varchar) = dl_float_numeral(x), x::varchar, dl_float_numeral(x));

-- Is like dl_trimmed, but leaves a text that is not a number as it is.
create macro dl_trimmed_if_number(x) as case
    when regexp_full_match(x, '-?[0-9]+\.[0-9]*') then dl_trimmed(x) else x end;
"""

_JSON_STRING = r'"(?:[^"\\]|\\.)*"'
# This cuts a JSON text into strings, numbers and the text between them.
_JSON_TOKEN = rf'{_JSON_STRING}|-?[0-9][-+.eE0-9]*|[^"0-9-]+|-'
_LONG_NUMBER = r"-?[0-9][0-9.]{15,}"  # It may have more digits than a double can hold.
# A number that is not in its plain form: it has an exponent, is long and ends in a zero, or is
# a negative zero. A match inside a string only costs time.
_UNTIDY_NUMBER = r"(^|[\[,:])\s*(-?[0-9.]+[eE]|(-?[0-9.]{15,}0|-0(\.0+)?)\s*([\],}]|$))"

# json_normalize sorts the keys, but it reads numbers as doubles. So each long number first becomes a string
# that begins with a NUL, called a "marked string" below. While that is done, chr(1) and chr(2) stand for its
# two quotes, because valid JSON never holds those characters.
_JSON_MACROS = rf"""
-- Writes the numbers in a JSON text as numerals. One with a huge exponent becomes a marked string.
create macro dl_json_plain(x) as case when not regexp_matches(x, '{_UNTIDY_NUMBER}') then x
    else array_to_string(list_transform(regexp_extract_all(x, '{_JSON_TOKEN}'), lambda token: case
        when not regexp_matches(token, '^-?[0-9]') then token
        when regexp_matches(token, '[eE][-+]?[0-9]{{4}}') then '"\u0000' || token || '"'
        else dl_numeral(token) end), '') end;

-- Turns each long number into a marked string, so that it keeps all its digits.
create macro dl_json_quoted(x) as case when not regexp_matches(x, '[0-9.]{{16}}') then x
    else replace(replace(replace(
        regexp_replace(x, '({_JSON_STRING})|({_LONG_NUMBER})', '\1' || chr(1) || '\2' || chr(2), 'g'),
        chr(1) || chr(2), ''), chr(1), '"\u0000'), chr(2), '"') end;

-- Drops the .0 from whole numbers, outside strings.
create macro dl_json_whole(x) as case when not regexp_matches(x, '\.0\b') then x
    else regexp_replace(x, '({_JSON_STRING})|\.0\b', '\1', 'g') end;

-- Normalises a JSON text, so that equal values have the same text. Invalid JSON stays as it is.
-- The steps are lambdas, because a macro would compute its argument again for each use.
create macro dl_json(x) as case when json_valid(x) then [dl_json_plain(x)]
    .list_transform(lambda plain: json_normalize(dl_json_quoted(plain)::json)::varchar)
    .list_transform(lambda sorted: dl_json_whole(sorted))[1] else x end;
"""

# Some databases hold dates that DuckDB's types cannot. Each such date is replaced by a "stand-in": a date so
# far in the past that neither PostgreSQL nor MySQL can hold it. No two dates share a stand-in.
ZERO_DATE = "date '9999-01-01 (BC)'"  # It stands for 0000-00-00. Other incomplete dates come before it.
_DAYS_IN_400_YEARS = 146_097
_EPOCH = "date '1970-01-01'"

_TIME_MACROS = rf"""
-- Gives the stand-in for a date like 1980-00-00 or 2026-02-30, which MySQL allows.
-- Here each month has 32 days, and each year has 13 months, which is 416 days.
create macro dl_incomplete_date(x) as
    ({ZERO_DATE} - (x[1:4]::integer * 416 + x[6:7]::integer * 32 + x[9:10]::integer))
    + coalesce(nullif(x[12:], ''), '00:00')::time;

-- PostgreSQL's timestamps end 30 years after DuckDB's. Their stand-ins are 480,000 years earlier.
-- dl_late_text takes 280,000 years off the text, and dl_late_shift is the other 200,000.
create macro dl_late_text(x) as (x[1:6]::integer - 280000) || x[7:];
create macro dl_late_shift() as to_hours({24 * 500 * _DAYS_IN_400_YEARS});

-- Gives the stand-in for a date that lies beyond all timestamps. It has a microsecond for each day.
create macro dl_distant_date(x) as timestamp '100000-01-01 (BC)' + to_microseconds(x - {_EPOCH});

-- Moves the BC that PostgreSQL writes at the end to after the day, where DuckDB expects it.
create macro dl_with_era(x) as regexp_replace(x, '^([0-9-]+)(.*) BC$', '\1 (BC)\2');

-- Turns a stand-in back into what it stands for. `n` counts the days before the stand-in for 0000-00-00.
-- The three cases are an incomplete date, one of PostgreSQL's last years, and a real date before the year 1.
create macro dl_timestamp_text(x) as case when contains(x, ' (BC)')
    then [{ZERO_DATE} - (split_part(x, ' (BC)', 1) || ' (BC)')::date].list_transform(lambda n: case
        when n between 0 and 4160000 then printf('%04d-%02d-%02d', n // 416, n % 416 // 32, n % 32)
        when n between 64180000 and 64200000 then ({ZERO_DATE} + ({1200 * _DAYS_IN_400_YEARS} - n)::int)::text
        else ({ZERO_DATE} - n::int)::text end)[1] || split_part(x, ' (BC)', 2)
    else x end;

-- These two read an interval's text. DuckDB's own cast refuses a plus sign, and very many hours.
create macro dl_clock(x) as to_microseconds(if(starts_with(x, '-'), -1, 1) * (
    abs(split_part(x, ':', 1)::bigint) * 3600000000 + epoch_us(('0:' || x[strpos(x, ':') + 1:])::time)));
create macro dl_interval(x) as coalesce(try_cast(x as interval), try(
    coalesce(nullif(trim(regexp_replace(x, '[-+]?[0-9]+:[0-9:.]+$|\+', '', 'g')), ''), '0 days')::interval
    + dl_clock(coalesce(nullif(regexp_extract(x, '[-+]?[0-9]+:[0-9:.]+$'), ''), '0:00'))));

-- Turns an interval into nanoseconds. A month counts as 30 days, as it does in databases.
create macro dl_nanoseconds(x) as 1000 * (
    ((year(x) * 12 + month(x)) * 30 + day(x))::hugeint * 86400000000
    + (hour(x) * 3600000000 + minute(x) * 60000000 + microsecond(x)));
"""

MACROS = _NUMBER_MACROS + _JSON_MACROS + _TIME_MACROS
