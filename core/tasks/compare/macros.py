"""The workbench's SQL functions.

A *numeral* is a number as text in its one plain form: no exponent, no plus sign, no leading or trailing
zeros; or `nan`, `inf` or `-inf`. Numerals have any size, so no digit is lost on the way to one.
"""

_DECIMAL = r"-?(0|[1-9][0-9]*)(\.[0-9]+)?"
_NUMBER = r"[-+]?([0-9]+\.?[0-9]*|\.[0-9]+)(e[-+]?[0-9]{1,3})?"
_SPECIAL = r"[-+]?(nan|inf|infinity)"
_WHOLE = r"regexp_extract(x, '^[-+]?([0-9]*)', 1)"
_FRACTION = r"regexp_extract(x, '\.([0-9]*)', 1)"
_EXPONENT = r"coalesce(try_cast(regexp_extract(x, '[eE](.*)', 1) as integer), 0)"

_NUMBER_MACROS = rf"""
create macro dl_trimmed(x) as case when contains(x, '.') then rtrim(rtrim(x, '0'), '.') else x end;
create macro dl_is_decimal(x) as regexp_full_match(x, '{_DECIMAL}');
create macro dl_is_number(x) as regexp_full_match(x, '{_NUMBER}|{_SPECIAL}', 'i');

create macro dl_pointed(sign, digits, point) as case when trim(digits, '0') = '' then '0' else sign
    || coalesce(nullif(ltrim(rpad(digits, greatest(point, 0), '0'), '0'), ''), '0')
    || dl_trimmed('.' || repeat('0', -point) || substr(digits, greatest(point, 0) + 1)) end;

create macro dl_numeral(x) as case
    when dl_is_decimal(x) then case when dl_trimmed(x) = '-0' then '0' else dl_trimmed(x) end
    when regexp_full_match(x, '{_NUMBER}', 'i') then dl_pointed(
        if(starts_with(x, '-'), '-', ''), {_WHOLE} || {_FRACTION}, length({_WHOLE})::integer + {_EXPONENT})
    when regexp_full_match(x, '{_SPECIAL}', 'i') then replace(x::double::varchar, '-nan', 'nan')
    else x end;

-- A float means its shortest decimal form, as it was typed; a whole one within 64 bits, itself.
create macro dl_float_numeral(x) as case
    when x = trunc(x) and abs(x) < 1.8446744073709552e19 then x::hugeint::varchar
    else dl_numeral(x::varchar) end;

-- DuckDB's own text for a float, unless that drops digits of a whole number.
create macro dl_float_text(x) as
    if(dl_numeral(x::varchar) = dl_float_numeral(x), x::varchar, dl_float_numeral(x));

create macro dl_zeroless(x) as case
    when regexp_full_match(x, '-?[0-9]+\.[0-9]*') then dl_trimmed(x) else x end;
"""

_STRING = r'"(?:[^"\\]|\\.)*"'
_JSON_TOKEN = rf'{_STRING}|-?[0-9][-+.eE0-9]*|[^"0-9-]+|-'
_LONG_NUMBER = r"-?[0-9][0-9.]{15,}"
# A number that is not in its plain form: it has an exponent, is long and ends in a zero, or is
# a negative zero. A match inside a string only costs time.
_UNTIDY_NUMBER = r"(^|[\[,:])\s*(-?[0-9.]+[eE]|(-?[0-9.]{15,}0|-0(\.0+)?)\s*([\],}]|$))"

# json_normalize sorts the keys, but it reads numbers as doubles. So each long number first becomes a string
# that begins with a NUL. It is marked with the characters 1 and 2, which valid JSON never holds.
# At the end, 1.0 becomes 1.
_JSON_MACROS = rf"""
create macro dl_json_plain(x) as case when not regexp_matches(x, '{_UNTIDY_NUMBER}') then x
    else array_to_string(list_transform(regexp_extract_all(x, '{_JSON_TOKEN}'), lambda token: case
        when not regexp_matches(token, '^-?[0-9]') then token
        when regexp_matches(token, '[eE][-+]?[0-9]{{4}}') then '"\u0000' || token || '"'
        else dl_numeral(token) end), '') end;

create macro dl_json_quoted(x) as case when not regexp_matches(x, '[0-9.]{{16}}') then x
    else replace(replace(replace(
        regexp_replace(x, '({_STRING})|({_LONG_NUMBER})', '\1' || chr(1) || '\2' || chr(2), 'g'),
        chr(1) || chr(2), ''), chr(1), '"\u0000'), chr(2), '"') end;

create macro dl_json_whole(x) as case when not regexp_matches(x, '\.0\b') then x
    else regexp_replace(x, '({_STRING})|\.0\b', '\1', 'g') end;

-- The steps are lambdas, because a macro would work out its argument again for each use.
create macro dl_json(x) as case when json_valid(x) then [dl_json_plain(x)]
    .list_transform(lambda plain: json_normalize(dl_json_quoted(plain)::json)::varchar)
    .list_transform(lambda sorted: dl_json_whole(sorted))[1] else x end;
"""

# Some databases hold dates that DuckDB's types cannot. Each gets a stand-in of its own, in a past so
# distant that neither PostgreSQL nor MySQL has a date there.
ZERO_DATE = "date '9999-01-01 (BC)'"  # It stands for 0000-00-00. Other incomplete dates come before it.
_DAYS_IN_400_YEARS = 146_097
_EPOCH = "date '1970-01-01'"

_MOMENT_MACROS = rf"""
-- MySQL allows 1980-00-00 and 2026-02-30. Here each month has 32 days, and each year has 13 months.
create macro dl_incomplete_date(x) as
    ({ZERO_DATE} - (x[1:4]::integer * 416 + x[6:7]::integer * 32 + x[9:10]::integer))
    + coalesce(nullif(x[12:], ''), '00:00')::time;

-- PostgreSQL's timestamps end 30 years after DuckDB's. Their stand-ins are 480,000 years earlier.
create macro dl_late_text(x) as (x[1:6]::integer - 280000) || x[7:];
create macro dl_late_shift() as to_hours({24 * 500 * _DAYS_IN_400_YEARS});

-- A date may lie beyond all timestamps. Its stand-in has a microsecond for each day.
create macro dl_distant_date(x) as timestamp '100000-01-01 (BC)' + to_microseconds(x - {_EPOCH});

-- PostgreSQL writes BC at the end, and DuckDB after the day.
create macro dl_with_era(x) as regexp_replace(x, '^([0-9-]+)(.*) BC$', '\1 (BC)\2');

-- Turns a stand-in back into what it stands for. `n` counts the days before the stand-in for 0000-00-00.
create macro dl_moment_text(x) as case when contains(x, ' (BC)')
    then [{ZERO_DATE} - (split_part(x, ' (BC)', 1) || ' (BC)')::date].list_transform(lambda n: case
        when n between 0 and 4160000 then printf('%04d-%02d-%02d', n // 416, n % 416 // 32, n % 32)
        when n between 64180000 and 64200000 then ({ZERO_DATE} + ({1200 * _DAYS_IN_400_YEARS} - n)::int)::text
        else ({ZERO_DATE} - n::int)::text end)[1] || split_part(x, ' (BC)', 2)
    else x end;

-- DuckDB's own cast refuses a plus sign, and a clock with very many hours.
create macro dl_clock(x) as to_microseconds(if(starts_with(x, '-'), -1, 1) * (
    abs(split_part(x, ':', 1)::bigint) * 3600000000 + epoch_us(('0:' || x[strpos(x, ':') + 1:])::time)));
create macro dl_interval(x) as coalesce(try_cast(x as interval), try(
    coalesce(nullif(trim(regexp_replace(x, '[-+]?[0-9]+:[0-9:.]+$|\+', '', 'g')), ''), '0 days')::interval
    + dl_clock(coalesce(nullif(regexp_extract(x, '[-+]?[0-9]+:[0-9:.]+$'), ''), '0:00'))));

-- A month counts as 30 days, as it does when databases compare intervals.
create macro dl_nanoseconds(x) as 1000 * (
    ((year(x) * 12 + month(x)) * 30 + day(x))::hugeint * 86400000000
    + (hour(x) * 3600000000 + minute(x) * 60000000 + microsecond(x)));
"""

MACROS = _NUMBER_MACROS + _JSON_MACROS + _MOMENT_MACROS
