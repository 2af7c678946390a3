<?xml version="1.0" encoding="utf-8"?>
{% macro counts(cases) -%}
tests="{{ cases|length }}"
{%- for name, outcome in {"failures": "failure", "errors": "error", "skipped": "skipped"}.items() %} {{ name }}="{{ cases|selectattr("outcome", "eq", outcome)|list|length }}"{% endfor %}
{%- endmacro %}
{% set cases = junit.cases(report)|list %}
<testsuites name="shapeproof" {{ counts(cases) }}>
  <testsuite name="shapeproof" {{ counts(cases) }} time="{{ "%.3f"|format(cases|sum("seconds")) }}">
    <properties>
      <property name="profile" value="{{ report.profile }}"/>
      <property name="seed" value="{{ report.seed }}"/>
      {% for name, version in report.versions.items() %}
      <property name="{{ name }}" value="{{ version }}"/>
      {% endfor %}
    </properties>
    {% for case in cases %}
    <testcase classname="{{ case.operator }}" name="{{ case.name }}" time="{{ "%.3f"|format(case.seconds) }}">
      {% if case.outcome %}
      <{{ case.outcome }} message="{{ case.text.partition("\n")[0] }}">{{ case.text }}</{{ case.outcome }}>
      {% else %}
      <system-out>{{ case.text }}</system-out>
      {% endif %}
    </testcase>
    {% endfor %}
  </testsuite>
</testsuites>
