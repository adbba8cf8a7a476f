-- Builds, indexes and groups strings. Most expressions here allocate their result.
.timer on
create table words as
    select value as id, printf('%x-%d', value * 2654435761 % 1000003, value % 97) as word
    from generate_series(1, 150000);
create index by_word on words(upper(word));
select 'groups', count(*), sum(length(list))
    from (select group_concat(replace(word, '-', '+') || hex(id)) as list
          from words group by substr(word, 1, 3));
select 'text', sum(length(replace(upper(printf('%x-%d', value * 7919, value % 97)), '-', '+')))
    from generate_series(1, 300000);
