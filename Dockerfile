FROM python:3.11-slim-trixie AS build
RUN python -m venv /opt/nodefit
WORKDIR /source
COPY requirements.txt .
RUN /opt/nodefit/bin/pip install --no-cache-dir -r requirements.txt
COPY . .
RUN /opt/nodefit/bin/pip install --no-cache-dir --no-deps .

FROM python:3.11-slim-trixie
# kubectl is for `nodefit cluster push`.
RUN apt-get update && apt-get install --yes --no-install-recommends kubectl && rm -rf /var/lib/apt/lists/*
# New volumes take their owner from these folders.
RUN useradd --uid 10001 --create-home nodefit && install -d -o nodefit -g nodefit -m 700 /data /secrets
COPY --from=build /opt/nodefit /opt/nodefit
COPY deploy/make-database-password.sh /opt/nodefit/
ENV PATH=/opt/nodefit/bin:$PATH PYTHONUNBUFFERED=1 NODEFIT_DATA_DIR=/data NODEFIT_HOST=0.0.0.0
USER 10001
WORKDIR /data
EXPOSE 8000
HEALTHCHECK CMD ["python", "-c", "import os, urllib.request as r; r.urlopen('http://127.0.0.1:%s/healthz' % os.getenv('PORT', 8000))"]
CMD ["nodefit", "serve"]
