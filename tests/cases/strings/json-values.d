/* json() gives numbers, words and containers as they are written. */
#pragma D option quiet

BEGIN
{
	doc = "{\"a\":[1,{\"b\":-2.5e3}],\"t\":true,\"n\":null,\"s\":\"x,]}\",\"o\":{\"t\":7}}";
	printf("%s %s %s\n", json(doc, "a[1].b"), json(doc, "t"), json(doc, "n"));
	printf("%s %s %s\n", json(doc, "s"), json(doc, "o"), json("[4,5]", "[1]"));
	printf("%d %d %d\n", json(doc, "a[2]") == NULL, json(doc, "b") == NULL, json("{\"a\"", "a") == NULL);
	exit(0);
}
