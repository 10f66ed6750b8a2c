<?xml version="1.0" encoding="utf-8"?>
<feed xmlns="http://www.w3.org/2005/Atom">
  <id>{{ origin }}/p/{{ project }}/events.atom</id>
  <title>{{ project }}: new on the default branch</title>
  <updated>{{ updated }}</updated>
  <author><name>isacov</name></author>
  <link rel="self" href="{{ origin }}/p/{{ project }}/events.atom"/>
  <link href="{{ origin }}/p/{{ project }}"/>
  {% for stored in events %}
  <entry>
    <id>{{ origin }}/p/{{ project }}/events.atom#{{ stored.found_at.as_second() }}-{{ stored.id }}</id>
    <title type="text">{{ stored.event.text }}</title>
    <updated>{{ stored.found_at }}</updated>
    <category term="{{ stored.event.kind }}"/>
    <link href="{{ origin }}{{ stored.event.path(project) }}"/>
  </entry>
  {% endfor %}
</feed>
